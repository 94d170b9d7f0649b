"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const bySize = [...data.topics].sort((a, b) => b.share - a.share);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const fold = (text) => text.normalize("NFKC").toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ");
let chosen = data.topics[location.hash.slice(1)] ?? bySize[0];
let matches = null; // topic number -> percentage of the searched word

// Strings among the children become text nodes, never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const make = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const rankedWords = (topic) => topic.rankings[byId("relevance").value].map((place) => topic.words[place]);
const caption = (topic) => rankedWords(topic).slice(0, 10).map(([word]) => word).join(", ");

function topicButton(topic, share = topic.share, largest = bySize[0].share) {
  const size = make("span", { class: "size", style: `background-size:${(100 * share) / largest}% 100%` }, percent(share));
  const attributes = { class: "topic", title: caption(topic), "aria-current": topic === chosen, "data-topic": topic.number };
  const button = make("button", attributes, make("b", {}, topic.number), size, make("span", {}, make("strong", {}, topic.name), " ", caption(topic)));
  button.onclick = () => choose(topic);
  return button;
}

function drawList() {
  const found = matches && [...matches].map(([number, part]) => topicButton(data.topics[number], part / 100, 1));
  byId("list").replaceChildren(...(found ?? bySize.map((topic) => topicButton(topic))));
}

function drawBars(target, words) {
  const longest = Math.max(...words.flatMap(([, ...values]) => values.map(Math.abs)), 1e-30);
  target.replaceChildren(...words.flatMap(([word, ...values]) => {
    const name = make("span", { title: `Search for ${word}` }, word);
    name.onclick = () => { byId("query").value = word; search(); };
    const bars = values.reverse().map((value) => make("i", { style: `width:${(100 * Math.abs(value)) / longest}%` }));
    return [name, make("div", { class: "bar" }, ...bars)];
  }));
}

// A stem is shorter than the words it stands for, and may end in i where they have y.
const stemOf = (shown) => (Object.hasOwn(data.stems, shown) ? data.stems[shown] : shown);
const standsFor = (shown, word, stem = stemOf(shown)) =>
  word === shown || word === stem || (data.stemmed && stem.length > 2 && word.replace(/y$/, "i").startsWith(stem));

function highlighted(text, terms) {
  return text.split(/([\p{L}\p{M}\p{N}]+)/u).map((piece, index) =>
    index % 2 && terms.some((term) => standsFor(term, fold(piece))) ? make("mark", {}, piece) : piece);
}

function drawDetail() {
  const words = rankedWords(chosen);
  const stability = chosen.stability === null ? "" : ` · stability across chains ${chosen.stability.toFixed(2)} of 1`;
  byId("name").textContent = `Topic ${chosen.number}: ${chosen.name}`;
  byId("about").textContent = `${percent(chosen.share)} of the average document${stability}`;
  byId("lambda").textContent = `λ = ${(byId("relevance").value / 10).toFixed(1)}`;
  drawBars(byId("words"), words);
  drawBars(byId("negative"), chosen.negative);
  byId("against").hidden = !chosen.negative.length;
  byId("similar").replaceChildren(...chosen.similar.map((number) => topicButton(data.topics[number])));
  byId("typical").textContent = `Most typical documents of topic ${chosen.number}`;
  byId("documents").replaceChildren(...chosen.documents.map(({ id, label, share, text }) => make("article", {},
    make("p", { class: "quiet" }, [percent(share), `id ${id}`, label].filter(Boolean).join(" · ")),
    make("p", { class: "text", dir: "auto" }, ...highlighted(text, words.map(([word]) => word))))));
}

// Push overlapping circles apart, and keep them inside the square.
function layOut(side) {
  const circles = data.topics.map(({ at, share }) => ({
    x: side * (0.08 + 0.84 * at[0]), y: side * (0.08 + 0.84 * at[1]), r: Math.max(0.26 * side * Math.sqrt(share), 2.5),
  }));
  for (let round = 0; round < Math.min(80, 3e7 / circles.length ** 2); round++) {
    circles.forEach((a, i) => {
      for (let j = 0; j < i; j++) {
        const b = circles[j], dx = a.x - b.x || 0.01 * Math.cos(i), dy = a.y - b.y || 0.01 * Math.sin(i);
        const push = ((a.r + b.r + 2) / Math.hypot(dx, dy) - 1) / 2;
        if (push > 0) { a.x += dx * push; a.y += dy * push; b.x -= dx * push; b.y -= dy * push; }
      }
      for (const axis of "xy") a[axis] = Math.min(Math.max(a[axis], a.r + 1), side - a.r - 1);
    });
  }
  return circles;
}
const circles = layOut(440);

function drawMap() {
  byId("map").replaceChildren(...bySize.map((topic) => {
    const { x, y, r } = circles[topic.number];
    const state = topic === chosen ? "chosen" : matches && !matches.has(topic.number) ? "dim" : "";
    const group = shape("g", { class: state }, shape("title", {}, `${topic.number}: ${caption(topic)}`),
      shape("circle", { cx: x, cy: y, r }), shape("text", { x, y }, r > 7 ? topic.number : ""));
    group.onclick = () => choose(topic);
    return group;
  }));
}

function drawCurve() {
  const values = data.curves.flat(), low = Math.min(...values), high = Math.max(...values), last = data.iterations.at(-1);
  const x = (iteration) => 62 + (440 * iteration) / last;
  const y = (value) => 222 - 210 * (high > low ? (value - low) / (high - low) : 0.5);
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    const value = low + part * (high - low), iteration = Math.round(part * last);
    byId("curve").append(shape("line", { x1: 62, x2: 502, y1: y(value), y2: y(value) }),
      shape("text", { x: 56, y: y(value) + 4, "text-anchor": "end" }, short.format(value)),
      shape("text", { x: x(iteration), y: 240, "text-anchor": "middle" }, iteration));
  }
  for (const curve of data.curves) {
    const points = curve.map((value, i) => `${x(data.iterations[i])},${y(value)}`).join(" ");
    byId("curve").append(shape("polyline", { points }), shape("circle", { cx: x(last), cy: y(curve.at(-1)), r: 3 }));
  }
  byId("curve").append(shape("text", { x: 282, y: 256, "text-anchor": "middle" }, "iteration"));
  byId("training").textContent = `Training: ${data.objective}`;
}

function choose(topic) {
  chosen = topic;
  history.replaceState(null, "", `#${topic.number}`);
  for (const button of byId("list").children) button.setAttribute("aria-current", +button.dataset.topic === topic.number);
  drawDetail();
  drawMap();
}

function search() {
  const query = fold(byId("query").value.trim()).replace(/\s+/g, "_");
  const stems = () => data.index.filter(([term]) => standsFor(fold(term), query)).sort((a, b) => stemOf(b[0]).length - stemOf(a[0]).length);
  const exact = () => data.index.find(([term]) => fold(term).replace(/\s+/g, "_") === query);
  const entry = query && (exact() ?? stems()[0] ?? data.index.find(([term]) => fold(term).startsWith(query)));
  matches = query ? new Map(entry ? entry.slice(1) : []) : null;
  byId("found").textContent = !query ? ""
    : entry ? `How “${entry[0]}” is shared among topics`
    : `“${query}” is not among the model's ${data.index.length.toLocaleString("en")} most common words.`;
  drawList();
  choose(entry ? data.topics[entry[1][0]] : chosen);
}

byId("facts").textContent = data.facts.join(" · ");
byId("verdict").textContent = data.verdict;
byId("legend").textContent = data.signed
  ? "Solid: the word's weight in this topic. Faint: its largest in any topic."
  : "Solid: the word's occurrences in this topic. Faint: in all topics.";
byId("results").hidden = !data.metrics.length;
byId("metrics").append(...data.metrics.map(({ key, description, value, baselines, better }) => make("tr", {},
  make("td", {}, `${key} `, make("span", { class: "quiet" }, description)),
  make("td", { class: better === null ? "" : better ? "better" : "worse" }, value), make("td", {}, baselines))));
byId("search").hidden = !data.search;
if (data.search) {
  byId("search").append(make("img", { alt: "The metric for each candidate", src: `data:image/svg+xml,${encodeURIComponent(data.search)}` }));
}
byId("query").oninput = search;
byId("relevance").oninput = () => { drawList(); drawDetail(); drawMap(); };
drawList();
drawDetail();
drawMap();
drawCurve();
