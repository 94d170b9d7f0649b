// The map of the documents. The pointer, or a tap, shows the text of the nearest one.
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
