// The chosen topic and the map of topics, and how they follow clicks, keys and the address.
const circles = layOut(440);
const numberInAddress = () => location.hash.match(/^#(\d+)$/)?.[1];
const topicInAddress = () => data.topics[+numberInAddress()];
const firstTopic = listed().find(({ mark }) => !mark) ?? bySize[0];
const typedFor = new Map(); // the topic or theme whose name each box shows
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
    focusOn(buttonOf(chosen) ?? byId("query")); // this button may be gone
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

function describeTopic() {
  const size = chosen.count === null ? `It makes up ${percent(chosen.share)} of the average document.`
    : `It has ${texts(chosen)}, and a share of ${percent(chosen.share)}.`;
  const stability = chosen.stability === null ? ""
    : ` It is ${isWeak(chosen) ? "weak" : "firm"}: the chance that training again finds it is about ${Math.floor(100 * chosen.stability)}%.`;
  return `${size}${stability}${MARKS[chosen.mark] ?? ""}`;
}

// Whatever repeats a name, apart from the list and the maps. A box keeps what is being typed into it.
function drawNamed() {
  const theme = themeOf.get(chosen.number);
  byId("theme").hidden = !theme;
  for (const [box, named] of [[byId("rename"), chosen], [byId("retheme"), theme]]) {
    if (named && !(document.hasFocus() && document.activeElement === box && named === typedFor.get(box))) box.value = named.name;
    typedFor.set(box, named);
  }
  byId("similar").replaceChildren(...chosen.similar.map((number) => topicButton(data.topics[number])));
  byId("findings").replaceChildren(...findingCards(chosen.number));
  byId("typical").textContent = `Typical documents of “${chosen.name}”`;
}

function drawNames() {
  describeNames();
  drawOpening();
  drawNamed();
  drawList();
  drawMap();
  if (data.points.length) drawDocuments(pick);
}

function drawDetail() {
  const words = rankedWords(chosen);
  const longest = Math.max(...[...words, ...chosen.negative].flatMap(([, ...values]) => values.map(Math.abs)), 1e-30);
  byId("name").textContent = `Topic ${chosen.number}`;
  byId("about").textContent = describeTopic();
  byId("about").className = isWeak(chosen) ? "warning" : "quiet";
  byId("example").textContent = quoted(chosen.example);
  drawBars(byId("words"), words, longest);
  drawBars(byId("negative"), chosen.negative, longest);
  byId("against").hidden = !chosen.negative.length;
  drawNamed();
  drawTypical(words.map(([word]) => word));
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
  markDocuments();
}

// Back undoes a click, a run of the arrow keys, or the typing of one search. A notebook's frame has no address.
let lastGesture = null;
function remember(topic, gesture = null) {
  if (location.protocol === "about:" || topic === chosen) return;
  history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", `#${topic.number}`);
  lastGesture = gesture;
}

// A button among the similar topics is replaced by this, so the focus goes to the topic's card.
function pick(topic, button) {
  remember(topic);
  show(topic);
  if (button) focusOn(button.isConnected ? button : byId("name"));
  if (isNarrow()) byId("detail").scrollIntoView();
}

function followAddress() {
  lastGesture = null;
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
  const offers = (query.unknown.length ? completions(query.unknown.at(-1)) : query.otherForms).map(searchButton);
  byId("found").replaceChildren(
    text ? describeQuery(query) : `The percentage is a share of the average document. Click a ${isByTheme() ? "theme or a " : ""}topic, and then use the arrow keys.`,
    ...(offers.length ? [query.unknown.length ? " Did you mean" : " Other forms:", ...offers] : []));
  drawList();
}

function search(gesture) {
  readSearch();
  const topic = matches?.size ? listed()[0] : chosen;
  remember(topic, gesture);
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
drawOpening();
byId("cautions").hidden = !data.cautions.length;
byId("cautions").querySelector("ul").append(...data.cautions.map((line) => make("li", {}, line)));
byId("sample").hidden = !data.points.length;
byId("listed").textContent = inThemes.length ? "Themes and topics" : "Topics";
byId("legend").textContent = data.signed
  ? "Solid: the word's weight in this topic. Faint: its largest in any topic."
  : "Solid: the word's occurrences in this topic. Faint: in all topics.";
byId("findings").hidden = !findingCards(0).length;
byId("methods").textContent = data.methods;
byId("results").hidden = !data.metrics.length;
byId("metrics").append(...data.metrics.map(({ key, title, description, value, baselines, better }) => make("tr", {},
  make("td", { title: `${key} in metrics.json` }, title, make("div", { class: "quiet" }, description)),
  make("td", { class: better === null ? "" : better ? "better" : "worse" }, value), make("td", {}, baselines))));
byId("search").hidden = !data.search;
if (data.search) {
  byId("search").append(make("img", { alt: "The metric for each candidate", src: `data:image/svg+xml,${encodeURIComponent(data.search)}` }));
}
byId("query").oninput = () => search("typing");
byId("query").onblur = () => { lastGesture = null; };
byId("order").onchange = () => { readSearch(); revealChosen(true); };
byId("relevance").oninput = () => { drawList(); show(chosen, false); };
renameWith(byId("rename"), () => chosen, drawNames);
renameWith(byId("retheme"), () => themeOf.get(chosen.number), drawNames);
byId("save").onclick = saveNames;
byId("copy").onclick = savePage;
byId("back").onclick = () => byId("browse").scrollIntoView();
byId("browse").onkeydown = step;
addEventListener("beforeunload", (event) => isUnsaved && !hasDownloaded && event.preventDefault());
addEventListener("storage", () => { restoreNames(); drawNames(); }); // from another tab
addEventListener("beforeprint", drawPrinted);
addEventListener("resize", drawCharts);
addEventListener("hashchange", followAddress);
addEventListener("pageshow", followAddress); // the browser may have put back the controls' values by then
followAddress();
drawCharts();
