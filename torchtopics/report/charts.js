// The map's layout, the training curve, and estimates with their intervals.

const LETTER = 8; // pixels, at most, for most letters of a label
const MARGINS = 76; // pixels of a phone's screen that lie outside a card's content
const chartWidth = (most = 520) => Math.min(most, Math.max(document.documentElement.clientWidth - MARGINS, 240));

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

function drawCurve() {
  const values = data.curves.flat(), low = Math.min(...values), high = Math.max(...values), last = data.iterations.at(-1);
  const width = chartWidth(), x = scale(0, last, 62, width - 18);
  byId("curve").replaceChildren();
  byId("curve").setAttribute("viewBox", `0 0 ${width} 260`);
  const y = (value) => 222 - 210 * (high > low ? (value - low) / (high - low) : 0.5);
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    const value = low + part * (high - low), iteration = Math.round(part * last);
    byId("curve").append(shape("line", { x1: 62, x2: x(last), y1: y(value), y2: y(value) }),
      shape("text", { x: 56, y: y(value) + 4, "text-anchor": "end" }, short.format(value)),
      shape("text", { x: x(iteration), y: 240, "text-anchor": "middle" }, iteration));
  }
  for (const curve of data.curves) {
    const points = curve.map((value, i) => `${x(data.iterations[i])},${y(value)}`).join(" ");
    byId("curve").append(shape("polyline", { points }), shape("circle", { cx: x(last), cy: y(curve.at(-1)), r: 3 }));
  }
  byId("curve").append(shape("text", { x: x(last / 2), y: 256, "text-anchor": "middle" }, "iteration"));
  byId("training").textContent = `${data.training} The curve shows how well the model fits the texts as training goes on. Higher is better, `
    + `and a flat end means that more training would add little.${data.curves.length > 1 ? " Each line is a separate fit." : ""}`;
}

// Round values between these two.
function ticks(low, high, most = 5) {
  const rough = (high - low || 1) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, place) => +((first + place) * step).toPrecision(10));
}

const scale = (low, high, from, to) => (value) => from + ((to - from) * (value - low)) / (high - low || 1);
const extent = (values) => [Math.min(0, ...values.flat()), 1.05 * Math.max(0.1, ...values.flat())];
const hint = (label, [value, low, high], unit, size) => shape("title", {},
  `${label}: ${value}${unit}, ${low === null ? "with no interval" : `from ${low} to ${high}`}${size ? ` (${size} documents)` : ""}`);

const rangeOf = ([, low, high], before = "") => (low === null ? "" : `${before}(${low.toFixed(2)} to ${high.toFixed(2)})`);

// `values` holds [estimate, low, high] for each label.
function trendChart({ x: places, labels, sizes }, values) {
  const side = chartWidth(), [, top] = extent(values), x = scale(places[0], places.at(-1), 50, side - 22), y = scale(0, top, 176, 8);
  const chart = shape("svg", { class: "chart", viewBox: `0 0 ${side} 200`, role: "img" });
  for (const tick of ticks(0, top)) {
    chart.append(shape("line", { x1: 44, x2: side - 14, y1: y(tick), y2: y(tick) }), shape("text", { x: 38, y: y(tick) + 4, "text-anchor": "end" }, `${tick}%`));
  }
  let free = 0;
  values.forEach((value, i) => {
    const at = x(places[i]), width = 9 * labels[i].length;
    if (at - width / 2 > free && at + width / 2 <= side + 2) {
      chart.append(shape("text", { x: at, y: 194, "text-anchor": "middle" }, labels[i]));
      free = at + width / 2 + 30;
    }
    const bar = Math.min((0.8 * (side - 72)) / values.length, 8);
    if (value[1] !== null) chart.append(shape("rect", { x: at - bar / 2, width: bar, y: y(value[2]), height: y(value[1]) - y(value[2]) }));
  });
  chart.append(shape("polyline", { points: values.map(([value], i) => `${x(places[i])},${y(value)}`).join(" ") }));
  chart.append(...values.map((value, i) => shape("circle", { cx: x(places[i]), cy: y(value[0]), r: 2.5 }, hint(labels[i], value, "%", sizes[i]))));
  return chart;
}

// Each row ends with its value and its interval. A long label stands above its row, and not beside it.
function rowsChart({ labels, sizes }, values, unit) {
  const side = chartWidth(), longest = LETTER * Math.max(...labels.map((label) => label.length));
  const ranges = 6.6 * Math.max(...values.map((value) => rangeOf(value, " ").length));
  const isTall = longest + ranges > 0.5 * side, step = isTall ? 36 : 22, room = Math.floor(side / LETTER), sign = unit === "%" ? unit : "";
  const [low, high] = extent(values), x = scale(1.05 * low, high, isTall ? 20 : longest + 14, side - 64 - ranges), bottom = step * labels.length + 4;
  const chart = shape("svg", { class: "chart", viewBox: `0 0 ${side} ${bottom + 20}`, role: "img" });
  for (const tick of ticks(low, high, side > 400 ? 4 : 2)) {
    chart.append(shape("line", { x1: x(tick), x2: x(tick), y1: 0, y2: bottom, class: tick ? "" : "zero" }),
      shape("text", { x: x(tick), y: bottom + 14, "text-anchor": "middle" }, `${tick}${sign}`));
  }
  values.forEach((value, i) => {
    const y = step * (i + 1) - 9, label = labels[i].length > room ? `${labels[i].slice(0, room - 1)}…` : labels[i];
    chart.append(shape("g", {}, hint(labels[i], value, unit, sizes?.[i]),
      shape("text", isTall ? { x: 4, y: y - 10 } : { x: longest + 4, y: y + 4, "text-anchor": "end" }, label),
      value[1] === null ? "" : shape("rect", { x: x(value[1]), width: x(value[2]) - x(value[1]), y: y - 4, height: 8 }),
      shape("circle", { cx: x(value[0]), cy: y, r: 4 }),
      shape("text", { class: "value", x: side - 2 - ranges, y: y + 4, "text-anchor": "end" }, value[0] === null ? "" : `${value[0].toFixed(2)}${sign}`),
      shape("text", { class: "range", x: side - 2, y: y + 4, "text-anchor": "end" }, rangeOf(value))));
  });
  return chart;
}

// Lines with their bands, and their legend.
function curvesChart(curves, unit) {
  const places = curves.flatMap((curve) => curve.x), [first, last] = [Math.min(...places), Math.max(...places)];
  const [low, high] = extent(curves.flatMap((curve) => curve.values)), side = chartWidth(), x = scale(first, last, 44, side - 24), y = scale(low, high, 176, 8);
  const chart = shape("svg", { class: "chart", viewBox: `0 0 ${side} 200`, role: "img" });
  for (const tick of ticks(low, high)) {
    chart.append(shape("line", { x1: 44, x2: side - 24, y1: y(tick), y2: y(tick), class: tick ? "" : "zero" }),
      shape("text", { x: 38, y: y(tick) + 4, "text-anchor": "end" }, `${tick}${unit}`));
  }
  chart.append(...ticks(first, last, side > 400 ? 5 : 3).map((tick) => shape("text", { x: x(tick), y: 194, "text-anchor": "middle" }, tick)));
  for (const curve of curves) {
    const points = (part) => curve.values.flatMap((value, i) => (value[part] === null ? [] : `${x(curve.x[i])},${y(value[part])}`));
    chart.append(shape("g", { class: `series-${curve.style}` },
      shape("polygon", { points: [...points(1), ...points(2).reverse()].join(" ") }), shape("polyline", { points: points(0).join(" ") })));
  }
  const names = curves.filter(({ name }) => name).map(({ name, style }) => make("span", { class: `key series-${style}` }, name));
  return [chart, make("p", {}, ...names)];
}
