// What the page says first: what was found, and how far it can be trusted.
const N_LARGEST = 3;
const inWords = (items) => new Intl.ListFormat("en-GB").format(items);

function describeLargest() {
  const isSubject = (theme) => theme.topics.some((number) => !data.topics[number].mark);
  const [kind, all] = data.themes.length ? ["theme", data.themes.filter(isSubject)] : ["topic", bySize.filter(({ mark }) => !mark)];
  const largest = all.slice(0, N_LARGEST).map(({ name, share }) => `${quoted(name)} (${(100 * share).toFixed(0)}%)`);
  if (!largest.length) return "None of the topics is a subject.";
  return `The largest ${kind}${largest.length > 1 ? "s are" : " is"} ${inWords(largest)}.`;
}

function describeDifferences({ by, gaps }) {
  const n = gaps.filter((gap) => gap?.isClear).length;
  if (!gaps.some(Boolean)) return "";
  return n ? `${n} of the ${gaps.length} topics differ${n > 1 ? "" : "s"} by ${by} more than chance would give.`
    : `The differences by ${by} could all be chance.`;
}

function drawOpening() {
  byId("lead").textContent = [describeLargest(), ...data.shares.map(describeDifferences)].filter(Boolean).join(" ");
  for (const part of ["run", "taxonomy", "firmness", "advice", "verdict"]) byId(part).textContent = data[part];
  byId("task").textContent = data.hasTask ? data.verdict : "";
  byId("unfinished").textContent = data.isUnfinished ? data.training : "";
}

// On paper the list cannot scroll or open, so every topic has a row.
function drawPrinted() {
  const topics = inThemes.length ? inThemes : bySize, hasThemes = inThemes.length > 0;
  const row = (tag, cells) => make("tr", {}, ...cells.slice(hasThemes ? 0 : 1).map((cell) => make(tag, { dir: "auto" }, cell)));
  byId("printed").replaceChildren(make("thead", {}, row("th", ["Theme", "Topic", "Share", "Note", "Words"])),
    make("tbody", {}, ...topics.map((topic) => row("td", [
      themeOf.get(topic.number)?.name ?? "", `${topic.number}: ${topic.name}`, percent(topic.share), noteOn(topic), topWords(topic).slice(0, 10).join(", "),
    ]))));
}
