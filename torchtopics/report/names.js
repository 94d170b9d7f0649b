// The reader's names for topics and themes: kept in this browser, and saved in a copy of the page or as a sheet.
const nameKeys = new Map([...data.topics.map((topic) => [topic, topic.number]), ...data.themes.map((theme) => [theme, `theme ${theme.number}`])]);
const firstNames = new Map([...nameKeys.keys()].map((each) => [each, each.name]));
const KEPT = `torchtopics-names-${data.key}`;
let isUnsaved = false, hasDownloaded = false; // whether storage lacks the names, and whether a saved file has them

const isRenamed = (each) => each.name !== firstNames.get(each);
const hasGivenName = (each) => each.isNamed || isRenamed(each);
const ownNames = () => Object.fromEntries([...nameKeys].filter(([each]) => isRenamed(each)).map(([each, key]) => [key, each.name]));

// A browser may refuse its storage, as it does in a notebook's frame.
function stored(action) {
  try {
    return action(localStorage) ?? true;
  } catch {
    return false;
  }
}

// Two topics, or two themes, that the reader has given one name. Tables could not tell them apart.
function namesakes() {
  for (const group of [data.topics, data.themes]) {
    for (const one of group.filter(isRenamed)) {
      const other = group.find((each) => each !== one && each.name.toLowerCase() === one.name.toLowerCase());
      if (other) return { name: one.name, both: group === data.topics ? `Topics ${one.number} and ${other.number}` : "Two themes" };
    }
  }
  return null;
}

function describeNames() {
  const hasOwn = Object.keys(ownNames()).length > 0, clash = namesakes();
  byId("saving").hidden = ![...nameKeys.keys()].some(hasGivenName);
  byId("save").disabled = Boolean(clash);
  byId("clash").textContent = clash ? `${clash.both} are both called “${clash.name}”. Give each its own name before you save the sheet.` : "";
  byId("naming").textContent = !hasOwn ? `Type over ${data.themes.length ? "either" : "the"} name to change it.`
    : isUnsaved ? "This browser cannot keep your names, so save them before you leave."
      : "Your names are kept in this browser only. To send them on, save a copy of the page.";
}

// What is stored holds for every tab of this report, so a name that it lacks has been cleared.
function restoreNames() {
  const names = stored((storage) => JSON.parse(storage.getItem(KEPT)) ?? {});
  if (!names || isUnsaved) return;
  for (const [each, key] of nameKeys) each.name = typeof names[key] === "string" ? names[key] : firstNames.get(each);
}

function rename(topicOrTheme, typed) {
  restoreNames();
  topicOrTheme.name = typed.trim() || firstNames.get(topicOrTheme);
  hasDownloaded = false;
  isUnsaved = !stored((storage) => storage.setItem(KEPT, JSON.stringify(ownNames())));
}

// Typing renames at once. Escape brings back the name that it had before, and an empty box the first one.
function renameWith(box, target, onChange) {
  let before = "";
  box.onfocus = () => { before = target().name; };
  box.oninput = () => {
    rename(target(), box.value);
    onChange();
  };
  box.onblur = () => { box.value = target().name; };
  box.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) before = box.value = target().name;
    if (key !== "Escape" || isComposing) return;
    box.value = before;
    box.oninput();
  };
}

function download(name, type, text) {
  make("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
  hasDownloaded = true;
}

// The copy has a key of its own, so that its reader's earlier names do not replace these.
function savePage() {
  restoreNames();
  const copy = untouched.cloneNode(true), key = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const [topics, themes] = [data.topics, data.themes].map((group) => group.map((each) => ({ ...each, isNamed: hasGivenName(each) })));
  copy.querySelector("#data").textContent = JSON.stringify({ ...data, topics, themes, key }).replaceAll("<", "\\u003c");
  download("report-named.html", "text/html", `<!doctype html>\n${copy.outerHTML}`);
}

// An apostrophe stops a spreadsheet from running a text as a formula.
const csvCell = (text) => `"${String(text).replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"`;

function saveNames() {
  restoreNames();
  const themeCells = (theme) => (theme ? [theme.number, csvCell(theme.name)] : []);
  const rows = data.topics.map((topic) => [topic.number, csvCell(topic.name), ...themeCells(themeOf.get(topic.number)), csvCell(topWords(topic).join(" "))]);
  const header = ["topic", "name", ...(data.themes.length ? ["theme", "theme_name"] : []), "top_words"];
  download("names.csv", "text/csv", `\ufeff${[header, ...rows].join("\r\n")}\r\n`);
}
