// The list, the chosen topic and the map, and how they follow clicks, keys and the address.
const circles = layOut(440);
const isNarrow = () => matchMedia("(max-width: 900px)").matches;
const topicInAddress = () => (/^#\d+$/.test(location.hash) ? data.topics[+location.hash.slice(1)] : undefined);
const MARKS = {
  "general talk": " It is general talk rather than a subject.",
  "few documents": " It rests on a handful of documents.",
};
let chosen = null;
let matches = null; // topic number -> its part of the searched words

const rankedWords = (topic) => topic.rankings[byId("relevance").value].map((place) => topic.words[place]);
const caption = (topic) => rankedWords(topic).slice(0, 10).map(([word]) => word).join(", ");
const listed = () => (matches ? [...matches.keys()].map((number) => data.topics[number]) : inThemes.length ? inThemes : bySize);
const firstTopic = listed().find(({ mark }) => !mark) ?? bySize[0];
const largestShare = Math.max(...bySize.map(({ share }) => share));
const buttonOf = (topic) => byId("list").querySelector(`[data-topic="${topic.number}"]`);

function topicButton(topic, share = topic.share, largest = largestShare) {
  const size = make("span", { class: "size", style: `background-size:${(100 * share) / largest}% 100%` }, percent(share));
  const note = make("em", {}, [texts(topic), topic.mark].filter(Boolean).join(" · "));
  const text = make("span", { dir: "auto" }, make("strong", {}, topic.name), note, make("small", {}, caption(topic)));
  const attributes = { class: topic.mark ? "topic marked" : "topic", "aria-current": topic === chosen, "data-topic": topic.number };
  const button = make("button", attributes, make("b", {}, topic.number), size, text);
  button.onclick = () => pick(topic);
  return button;
}

function drawList() {
  const button = (topic) => (matches ? topicButton(topic, matches.get(topic.number), 1) : topicButton(topic));
  byId("list").replaceChildren(...(matches || !inThemes.length ? listed().map(button) : data.themes.map((theme) => themeGroup(theme, button))));
}

function searchButton(word) {
  const button = make("button", { class: "word", title: `Search for ${word}`, dir: "auto" }, word);
  button.onclick = () => {
    byId("query").value = word;
    search();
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
  byId("findings").replaceChildren(...findingCards(chosen.number));
  byId("typical").textContent = `Typical documents of “${chosen.name}”`;
  byId("documents").replaceChildren(...chosen.documents.map(({ id, label, share, text }) => make("article", {},
    make("p", { class: "quiet" }, [percent(share), `id ${id}`, label].filter(Boolean).join(" · ")),
    make("p", { class: "text", dir: "auto" }, ...highlighted(text, words.map(([word]) => word))))));
}

function drawMap() {
  byId("map").replaceChildren(...bySize.map((topic) => {
    const { x, y, r } = circles[topic.number];
    const state = topic === chosen ? "chosen" : matches && !matches.has(topic.number) ? "dim" : "";
    const group = shape("g", { class: state, style: themeOf.size ? hueOf(themeOf.get(topic.number)) : "" }, shape("title", {}, `${topic.number}: ${topic.name}`),
      shape("circle", { cx: x, cy: y, r }), shape("text", { x, y }, r > 7 ? topic.number : ""));
    group.onclick = () => pick(topic);
    return group;
  }));
}

// Scrolls the list alone, not the page.
function show(topic, opensTheme = true) {
  const list = byId("list");
  chosen = topic;
  for (const button of list.querySelectorAll(".topic")) button.setAttribute("aria-current", +button.dataset.topic === topic.number);
  const current = buttonOf(topic), group = current?.closest("details");
  if (group && opensTheme) {
    group.open = true;
    openThemes.add(themeOf.get(topic.number));
  }
  if (current && group?.open !== false) {
    list.scrollTop = Math.min(Math.max(list.scrollTop, current.offsetTop + current.offsetHeight - list.clientHeight), current.offsetTop);
  }
  drawDetail();
  drawMap();
}

// A click is a step that Back undoes; keys and typing are not. A notebook's frame has no address.
function remember(topic, isStep) {
  if (location.protocol === "about:" || topicInAddress() === topic) return;
  history[isStep ? "pushState" : "replaceState"](null, "", `#${topic.number}`);
}

function pick(topic) {
  remember(topic, true);
  show(topic);
  if (isNarrow()) byId("detail").scrollIntoView();
}

function followAddress() {
  const topic = location.hash ? topicInAddress() ?? chosen ?? firstTopic : firstTopic;
  if (matches && !matches.has(topic.number)) byId("query").value = "";
  readSearch();
  show(topic, Boolean(topicInAddress())); // a first look is of the themes alone
}

function readSearch() {
  const text = byId("query").value.trim(), query = readQuery(text);
  const offers = query.unknown.length ? completions(query.unknown.at(-1)).map(searchButton) : [];
  matches = text ? topicsOf(query.found) : null;
  byId("found").replaceChildren(
    text ? describeQuery(query) : `The percentage is a share of the average document. Click a ${inThemes.length ? "theme or a " : ""}topic, or use the arrow keys.`,
    ...(offers.length ? [" Did you mean", ...offers] : []));
  drawList();
}

function search() {
  readSearch();
  const topic = matches?.size ? listed()[0] : chosen;
  remember(topic, false);
  show(topic);
}

// Other controls keep their own use of the arrows.
function step(event) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key], topics = listed();
  const isOurs = event.target === document.body || byId("browse").contains(event.target);
  if (!move || !isOurs || !topics.length || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const place = Math.min(Math.max(topics.indexOf(chosen) + move, 0), topics.length - 1);
  remember(topics[place], false);
  show(topics[place]);
  if (event.target !== byId("query")) buttonOf(topics[place]).focus({ preventScroll: true });
}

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
  byId("typical").textContent = `Typical documents of “${chosen.name}”`;
  drawList();
  drawMap();
};
byId("save").onclick = saveNames;
byId("back").onclick = () => byId("browse").scrollIntoView();
addEventListener("keydown", step);
addEventListener("hashchange", followAddress);
addEventListener("pageshow", followAddress); // the browser may have put back the controls' values by then
followAddress();
drawCurve();
