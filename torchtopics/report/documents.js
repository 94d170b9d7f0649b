// A topic's typical documents, and the map of the documents, on which the pointer or a tap shows the text of the nearest one.
const REACH = 14; // pixels

function drawDocuments(onPick) {
  const map = byId("dots"), side = Math.min(chartWidth(760), 760), at = (share) => 8 + share * (side - 16);
  const groupOf = (topic) => themeOf.get(topic) ?? data.topics[topic];
  const groups = themeOf.size ? data.themes : bySize, colourOf = (group) => hueAt(groups.indexOf(group));
  const ring = shape("circle", { class: "ring", r: 7, visibility: "hidden" });
  map.setAttribute("viewBox", `0 0 ${side} ${side}`);
  map.replaceChildren(...data.points.map(([x, y, topic]) =>
    shape("circle", { cx: at(x), cy: at(1 - y), r: side > 500 ? 3 : 2, style: colourOf(groupOf(topic)), "data-of": topic })), ring);
  byId("colours").replaceChildren(...groups.filter((group) => data.points.some(([, , topic]) => groupOf(topic) === group))
    .map((group) => make("span", { class: "key", style: colourOf(group), dir: "auto" }, group.name)));
  markDocuments();

  function follow({ clientX, clientY }) {
    const { left, top, width } = map.getBoundingClientRect(), zoom = width / side;
    const distance = ([x, y]) => Math.hypot(left + zoom * at(x) - clientX, top + zoom * at(1 - y) - clientY);
    const point = data.points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    if (distance(point) > REACH) return null;
    const [x, y, topic, id, text] = point;
    fill(ring, { cx: at(x), cy: at(1 - y), visibility: "visible" }, []);
    byId("pointed").replaceChildren(make("p", { class: "quiet" }, `id ${id} · topic ${topic}, ${data.topics[topic].name}`), make("p", { dir: "auto" }, text));
    return data.topics[topic];
  }
  map.onpointermove = follow;
  map.onclick = (event) => {
    const topic = follow(event);
    if (!topic || isNarrow()) return;
    onPick(topic);
    byId("detail").scrollIntoView();
  };
}

// The dots of the searched topics, or else of the chosen one, stand out.
function markDocuments() {
  const isShown = (topic) => (matches ? matches.has(topic) : topic === chosen.number);
  for (const dot of byId("dots").querySelectorAll("[data-of]")) dot.classList.toggle("shown", isShown(+dot.dataset.of));
  byId("marked").textContent = `The large dots are the documents of ${matches ? "the topics that your search found" : `topic ${chosen.number}, “${chosen.name}”`}.`;
}

// A typical document shows its beginning, and the rest on request.
function typicalDocument({ id, facts, share, text, isCut }, words) {
  const body = make("p", { class: "text", dir: "auto" }, ...highlighted(text, words));
  const rest = make("p", { class: "quiet" }, isCut ? `The text goes on in your data, under the id ${id}.` : "");
  const article = make("article", {}, make("p", { class: "quiet" }, [percent(share), ...facts, `id ${id}`].filter(Boolean).join(" · ")), body, rest);
  const more = make("button", { class: "more", "aria-expanded": false }, "Read on");
  more.onclick = () => {
    const isOpen = article.classList.toggle("open");
    fill(more, { "aria-expanded": isOpen }, []).textContent = isOpen ? "Show less" : "Read on";
    if (!isOpen) focusOn(more);
  };
  return fill(article, {}, [more]);
}

function drawTypical(words) {
  byId("documents").replaceChildren(...chosen.documents.map((each) => typicalDocument(each, words)));
  for (const article of byId("documents").children) {
    const body = article.querySelector(".text"), isWhole = body.scrollHeight <= body.clientHeight + 1;
    article.querySelector(".more").hidden = isWhole;
    article.classList.toggle("open", isWhole);
  }
}
