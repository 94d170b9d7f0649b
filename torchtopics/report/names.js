// The reader's names for topics: kept in this browser, and saved in a copy of the page or as a sheet.
const firstNames = data.topics.map(({ name }) => name);
const KEPT = `torchtopics-names-${data.key}`;
let isUnsaved = false; // there are names that closing the page would lose

const hasGivenName = ({ isNamed, name, number }) => isNamed || name !== firstNames[number];
const ownNames = () => Object.fromEntries(data.topics.filter(({ name, number }) => name !== firstNames[number]).map(({ name, number }) => [number, name]));

// A browser may refuse its storage, as it does in a notebook's frame.
function stored(action) {
  try {
    return action(localStorage) ?? true;
  } catch {
    return false;
  }
}

function describeNames() {
  const hasOwn = Object.keys(ownNames()).length > 0;
  byId("saving").hidden = !hasOwn;
  byId("naming").textContent = !hasOwn ? "Type above to rename it."
    : isUnsaved ? "This browser cannot keep your names, so save them before you leave."
      : "Your names are kept in this browser only. To send them on, save a copy of the page.";
}

function restoreNames() {
  const names = stored((storage) => JSON.parse(storage.getItem(KEPT))) || {};
  for (const topic of data.topics) if (typeof names[topic.number] === "string") topic.name = names[topic.number];
}

// It takes in what another tab of this report has stored meanwhile.
function rename(topic, typed) {
  restoreNames();
  topic.name = typed.trim() || firstNames[topic.number];
  isUnsaved = !stored((storage) => storage.setItem(KEPT, JSON.stringify(ownNames())));
  describeNames();
}

function download(name, type, text) {
  make("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
  isUnsaved = false;
}

// The copy has a key of its own, so that its reader's earlier names do not replace these.
function savePage() {
  const copy = untouched.cloneNode(true), key = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const topics = data.topics.map((topic) => ({ ...topic, isNamed: hasGivenName(topic) }));
  copy.querySelector("#data").textContent = JSON.stringify({ ...data, topics, key }).replaceAll("<", "\\u003c");
  download("report-named.html", "text/html", `<!doctype html>\n${copy.outerHTML}`);
}

// An apostrophe stops a spreadsheet from running a text as a formula.
const csvCell = (text) => `"${String(text).replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"`;

function saveNames() {
  const topWords = (topic) => topic.rankings.at(-1).map((place) => topic.words[place][0]).join(" ");
  const rows = data.topics.map((topic) => [topic.number, csvCell(topic.name), csvCell(topWords(topic))].join(","));
  download("names.csv", "text/csv", `\ufefftopic,name,top_words\r\n${rows.join("\r\n")}\r\n`);
}
