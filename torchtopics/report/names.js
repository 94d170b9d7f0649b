// Renaming topics, and saving the names as a file that the command's `names=` reads.
const firstNames = data.topics.map(({ name }) => name);

function rename(topic, typed) {
  topic.name = typed.trim() || firstNames[topic.number];
  byId("save").hidden = false;
  byId("naming").textContent = "To keep new names, save them, and give the file to task=transform as names=.";
}

// An apostrophe stops a spreadsheet from running a text as a formula.
const csvCell = (text) => `"${String(text).replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"`;

function saveNames() {
  const topWords = (topic) => topic.rankings.at(-1).map((place) => topic.words[place][0]).join(" ");
  const rows = data.topics.map((topic) => [topic.number, csvCell(topic.name), csvCell(topWords(topic))].join(","));
  const file = new Blob([`\ufefftopic,name,top_words\r\n${rows.join("\r\n")}\r\n`], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "names.csv" }).click();
}
