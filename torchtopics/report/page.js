// The chosen topic and the map of topics, and how they follow clicks, keys and the address.
const circles = layOut(440);
const numberInAddress = () => location.hash.match(/^#(\d+)$/)?.[1];
const topicInAddress = () => data.topics[+numberInAddress()];
const firstTopic = listed().find(({ mark }) => !mark) ?? bySize[0];
const MARKS = {
  "general talk": " It is general talk rather than a subject.",
  "few documents": " It rests on a handful of documents.",
  boilerplate: " It is made of sentences that many documents repeat word for word.",
};

function searchButton(word) {
  const button = make("button", { class: "word", title: `Search for ${word}`, dir: "auto" }, word);
  button.onclick = () => {
    byId("query").value = word;
    search();
    (buttonOf(chosen) ?? byId("query")).focus({ preventScroll: true }); // this button may be gone
    if (isNarrow()) byId("browse").scrollIntoView();
  };
  return button;
}

function drawBars(target, words, longest) {
  target.replaceChildren(...words.flatMap(([word, ...values]) => {
    const bars = values.reverse().map((value) => make("i", { style: `width:${(100 * Math.abs(value)) / longest}%` }));
    return [searchButton(word), make("div", { class: "bar" }, ...bars)];
  }));
}

// The cards below the topic's own, which repeat its name.
function drawNamed() {
  byId("findings").replaceChildren(...findingCards(chosen.number));
  byId("typical").textContent = `Typical documents of “${chosen.name}”`;
}

function drawDetail() {
  const words = rankedWords(chosen);
  const longest = Math.max(...[...words, ...chosen.negative].flatMap(([, ...values]) => values.map(Math.abs)), 1e-30);
  const stability = chosen.stability === null ? ""
    : ` Its stability is ${chosen.stability.toFixed(2)}: the estimated chance that training again finds it.`;
  const theme = themeOf.get(chosen.number);
  const size = chosen.count === null ? `It makes up ${percent(chosen.share)} of the average document.`
    : `It has ${texts(chosen)}, and a share of ${percent(chosen.share)}.`;
  byId("name").textContent = `Topic ${chosen.number}`;
  byId("rename").value = chosen.name;
  byId("about").textContent = `${size}${theme ? ` Its theme is “${theme.name}”.` : ""}${stability}${MARKS[chosen.mark] ?? ""}`;
  byId("example").textContent = quoted(chosen.example);
  drawBars(byId("words"), words, longest);
  drawBars(byId("negative"), chosen.negative, longest);
  byId("against").hidden = !chosen.negative.length;
  byId("similar").replaceChildren(...chosen.similar.map((number) => topicButton(data.topics[number])));
  drawNamed();
  byId("documents").replaceChildren(...chosen.documents.map(({ id, facts, share, text }) => make("article", {},
    make("p", { class: "quiet" }, [percent(share), ...facts, `id ${id}`].filter(Boolean).join(" · ")),
    make("p", { class: "text", dir: "auto" }, ...highlighted(text, words.map(([word]) => word))))));
}

function drawMap() {
  byId("map").replaceChildren(...bySize.map((topic) => {
    const { x, y, r } = circles[topic.number];
    const state = topic === chosen ? "chosen" : matches && !matches.has(topic.number) ? "dim" : "";
    const group = shape("g", { class: state, style: themeOf.size ? hueOf(themeOf.get(topic.number)) : "" }, shape("title", {}, `${topic.number}: ${topic.name}`),
      shape("circle", { cx: x, cy: y, r }), shape("text", { x, y }, r > (isNarrow() ? 11 : 7) ? topic.number : ""));
    group.onclick = () => pick(topic);
    return group;
  }));
}

function show(topic, opensTheme = true) {
  chosen = topic;
  byId("missing").textContent = "";
  revealChosen(opensTheme);
  drawDetail();
  drawMap();
}

// A click is a step that Back undoes; keys and typing are not. A notebook's frame has no address.
function remember(topic, isStep) {
  if (location.protocol === "about:" || topicInAddress() === topic) return;
  history[isStep ? "pushState" : "replaceState"](null, "", `#${topic.number}`);
}

// A button among the similar topics is replaced by this, so the focus goes to the topic's card.
function pick(topic, button) {
  remember(topic, true);
  show(topic);
  if (button) (button.isConnected ? button : byId("detail")).focus({ preventScroll: true });
  if (isNarrow()) byId("detail").scrollIntoView();
}

function followAddress() {
  const linked = topicInAddress(), topic = location.hash ? linked ?? chosen ?? firstTopic : firstTopic;
  if (matches && !matches.has(topic.number)) byId("query").value = "";
  readSearch();
  show(topic, Boolean(linked)); // a first look is of the themes alone
  if (numberInAddress() && !linked) {
    byId("missing").textContent = `There is no topic ${numberInAddress()}: they are numbered from 0 to ${data.topics.length - 1}. This is topic ${topic.number}.`;
  }
  if (numberInAddress() && isNarrow()) byId("detail").scrollIntoView();
}

function readSearch() {
  const text = byId("query").value.trim(), query = readQuery(text);
  matches = query.words.length ? topicsOf(query) : null;
  const offers = query.unknown.length ? completions(query.unknown.at(-1)).map(searchButton) : [];
  byId("found").replaceChildren(
    text ? describeQuery(query) : `The percentage is a share of the average document. Click a ${inThemes.length ? "theme or a " : ""}topic, and then use the arrow keys.`,
    ...(offers.length ? [" Did you mean", ...offers] : []));
  drawList();
}

function search() {
  readSearch();
  const topic = matches?.size ? listed()[0] : chosen;
  remember(topic, false);
  show(topic);
}

// Charts are drawn at the screen's width, so that their text keeps its size.
let drawnWidth = 0;
function drawCharts() {
  if (drawnWidth === chartWidth(760)) return;
  drawnWidth = chartWidth(760);
  drawNamed();
  drawCurve();
  if (data.points.length) drawDocuments(pick);
}

restoreNames();
describeNames();
byId("cautions").hidden = !data.cautions.length;
byId("cautions").querySelector("ul").append(...data.cautions.map((line) => make("li", {}, line)));
byId("sample").hidden = !data.points.length;
byId("run").textContent = data.run;
byId("taxonomy").textContent = data.taxonomy;
byId("advice").textContent = data.advice;
byId("listed").textContent = inThemes.length ? "Themes and topics" : "Topics";
byId("verdict").textContent = data.verdict;
byId("levelled").textContent = data.training;
byId("legend").textContent = data.signed
  ? "Solid: the word's weight in this topic. Faint: its largest in any topic."
  : "Solid: the word's occurrences in this topic. Faint: in all topics.";
byId("findings").hidden = !findingCards(0).length;
byId("methods").textContent = data.methods;
byId("results").hidden = !data.metrics.length;
byId("metrics").append(...data.metrics.map(({ key, title, description, value, baselines, better }) => make("tr", {},
  make("td", {}, title, make("div", { class: "quiet" }, `${key}: ${description}`)),
  make("td", { class: better === null ? "" : better ? "better" : "worse" }, value), make("td", {}, baselines))));
byId("search").hidden = !data.search;
if (data.search) {
  byId("search").append(make("img", { alt: "The metric for each candidate", src: `data:image/svg+xml,${encodeURIComponent(data.search)}` }));
}
byId("query").oninput = search;
byId("relevance").oninput = () => { drawList(); show(chosen, false); };
byId("rename").oninput = ({ target }) => {
  rename(chosen, target.value);
  drawNamed();
  drawList();
  drawMap();
  if (data.points.length && !themeOf.size) drawDocuments(pick);
};
byId("rename").onblur = ({ target }) => { target.value = chosen.name; }; // an empty box brings back the first name
byId("save").onclick = saveNames;
byId("copy").onclick = savePage;
byId("back").onclick = () => byId("browse").scrollIntoView();
byId("browse").onkeydown = step;
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
addEventListener("resize", drawCharts);
addEventListener("hashchange", followAddress);
addEventListener("pageshow", followAddress); // the browser may have put back the controls' values by then
followAddress();
drawCharts();
