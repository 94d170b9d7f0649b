// The map's layout, the training curve, and estimates with their intervals.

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
  byId("training").textContent = `How well the model fits the texts (${data.objective}) as training goes on. Higher is better, `
    + `and a flat end means that more training would add little.${data.curves.length > 1 ? " Each line is a separate fit." : ""}`;
}

// Round values between these two.
function ticks(low, high) {
  const rough = (high - low || 1) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, place) => +((first + place) * step).toPrecision(10));
}

const scale = (low, high, from, to) => (value) => from + ((to - from) * (value - low)) / (high - low || 1);
const extent = (values) => [Math.min(0, ...values.flat()), 1.05 * Math.max(0.1, ...values.flat())];
const hint = (label, [value, low, high], unit, size) => shape("title", {},
  `${label}: ${value}${unit}, ${low === null ? "with no interval" : `from ${low} to ${high}`}${size ? ` (${size} documents)` : ""}`);

// `values` holds [estimate, low, high] for each label.
function trendChart({ x: places, labels, sizes }, values) {
  const [, top] = extent(values), x = scale(places[0], places.at(-1), 44, 506), y = scale(0, top, 176, 8);
  const chart = shape("svg", { class: "chart", viewBox: "0 0 520 200", role: "img" });
  for (const tick of ticks(0, top)) {
    chart.append(shape("line", { x1: 44, x2: 506, y1: y(tick), y2: y(tick) }), shape("text", { x: 38, y: y(tick) + 4, "text-anchor": "end" }, `${tick}%`));
  }
  let free = 0;
  values.forEach((value, i) => {
    const at = x(places[i]), width = 9 * labels[i].length;
    if (at - width / 2 > free && at + width / 2 < 520) {
      chart.append(shape("text", { x: at, y: 194, "text-anchor": "middle" }, labels[i]));
      free = at + width / 2 + 30;
    }
    const bar = Math.min(0.8 * 462 / values.length, 8);
    if (value[1] !== null) chart.append(shape("rect", { x: at - bar / 2, width: bar, y: y(value[2]), height: y(value[1]) - y(value[2]) }));
  });
  chart.append(shape("polyline", { points: values.map(([value], i) => `${x(places[i])},${y(value)}`).join(" ") }));
  chart.append(...values.map((value, i) => shape("circle", { cx: x(places[i]), cy: y(value[0]), r: 2.5 }, hint(labels[i], value, "%", sizes[i]))));
  return chart;
}

// A long label stands above its row, and not beside it.
function rowsChart({ labels, sizes }, values, unit) {
  const isTall = labels.some((label) => label.length > 21), step = isTall ? 36 : 22;
  const [low, high] = extent(values), x = scale(1.05 * low, high, isTall ? 20 : 180, 500), bottom = step * labels.length + 4;
  const chart = shape("svg", { class: "chart", viewBox: `0 0 520 ${bottom + 20}`, role: "img" });
  for (const tick of ticks(low, high)) {
    chart.append(shape("line", { x1: x(tick), x2: x(tick), y1: 0, y2: bottom, class: tick ? "" : "zero" }),
      shape("text", { x: x(tick), y: bottom + 14, "text-anchor": "middle" }, `${tick}${unit === "%" ? unit : ""}`));
  }
  values.forEach((value, i) => {
    const y = step * (i + 1) - 9, label = labels[i].length > 68 ? `${labels[i].slice(0, 67)}…` : labels[i];
    chart.append(shape("g", {}, hint(labels[i], value, unit, sizes?.[i]),
      shape("text", isTall ? { x: 4, y: y - 10 } : { x: 172, y: y + 4, "text-anchor": "end" }, label),
      value[1] === null ? "" : shape("rect", { x: x(value[1]), width: x(value[2]) - x(value[1]), y: y - 4, height: 8 }),
      shape("circle", { cx: x(value[0]), cy: y, r: 4 })));
  });
  return chart;
}

// Lines with their bands, and their legend.
function curvesChart(curves, unit) {
  const places = curves.flatMap((curve) => curve.x), [first, last] = [Math.min(...places), Math.max(...places)];
  const [low, high] = extent(curves.flatMap((curve) => curve.values)), x = scale(first, last, 44, 496), y = scale(low, high, 176, 8);
  const chart = shape("svg", { class: "chart", viewBox: "0 0 520 200", role: "img" });
  for (const tick of ticks(low, high)) {
    chart.append(shape("line", { x1: 44, x2: 496, y1: y(tick), y2: y(tick), class: tick ? "" : "zero" }),
      shape("text", { x: 38, y: y(tick) + 4, "text-anchor": "end" }, `${tick}${unit}`));
  }
  chart.append(...ticks(first, last).map((tick) => shape("text", { x: x(tick), y: 194, "text-anchor": "middle" }, tick)));
  for (const curve of curves) {
    const points = (part) => curve.values.flatMap((value, i) => (value[part] === null ? [] : `${x(curve.x[i])},${y(value[part])}`));
    chart.append(shape("g", { class: `series-${curve.style}` },
      shape("polygon", { points: [...points(1), ...points(2).reverse()].join(" ") }), shape("polyline", { points: points(0).join(" ") })));
  }
  const names = curves.filter(({ name }) => name).map(({ name, style }) => make("span", { class: `key series-${style}` }, name));
  return [chart, make("p", {}, ...names)];
}
