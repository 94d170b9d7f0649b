// A topic's cards on shares, effects, predictions, wording and correlations.

// A card names its topic, since the topic's own card may be off the screen.
const card = (kind, topic, title, note, ...content) => make("section", { class: `card ${kind}` },
  make("h2", {}, title), make("p", { class: "subject", dir: "auto" }, `Topic ${topic}: ${data.topics[topic].name}`),
  ...content, make("p", { class: "quiet" }, note));

function peakOf({ labels, period }, values) {
  const best = values.reduce((most, [value], i) => (value > values[most][0] ? i : most), 0);
  const each = period ? `Each dot is a ${period}. ` : "";
  return make("p", { class: "peak" }, `${each}It is highest ${period ? "in" : "at"} ${period === "decade" ? "the " : ""}${labels[best]}, with ${values[best][0].toFixed(2)}%${rangeOf(values[best], " ")}.`);
}

function answerOn({ labels, gaps, period }, topic) {
  const gap = gaps[topic], kind = period ? "periods" : "groups";
  if (!gap) return `Too few ${kind} have an interval to say whether they differ.`;
  const [higher, lower] = gap.pair.map(([label, share]) => `${label} (${share.toFixed(2)}%)`);
  if (gap.isClear) return `It is higher for ${higher} than for ${lower}, and that gap is unlikely to be chance.`;
  return labels.length === 2 ? `The gap between ${higher} and ${lower} could be chance.` : `The differences between these ${kind} could be chance.`;
}

const sharesCard = (shares, topic) => card("shares", topic, `Share by ${shares.by}`,
  "A dot is the topic's mean share of a document, and the pale bar is the range in which that mean probably lies (a 95% interval). "
  + `The answer allows for the many comparisons in all ${data.topics.length} topics. ${shares.note}`,
  make("p", { class: "answer", dir: "auto" }, answerOn(shares, topic)),
  ...(shares.x ? [trendChart(shares, shares.values[topic]), peakOf(shares, shares.values[topic])] : [rowsChart(shares, shares.values[topic], "%")]));

const effectsCard = (effects, topic) => card("effects", topic, "What goes with more or less of the topic",
  "The change in its share, in percentage points, with the rest held equal: for a group, or for one more unit of a number. "
  + `If the pale 95% interval crosses zero, there may be no difference. ${effects.note}`,
  rowsChart(effects, effects.values[topic], " points"));

function predictionCards({ over, curves, areParallel, note }, topic) {
  const shares = curves.map(({ name, x, values }, style) => ({ name, x, style, values: values[topic] }));
  const gaps = curves.map(({ name, x, gaps }, style) => ({ name: `${name}, against ${curves[0].name}`, x, style, values: gaps?.[topic] })).slice(1);
  const parallel = areParallel ? "The lines are parallel because the formula assumes so; an interaction term (*) would let them differ. " : "";
  const cards = [card("predictions", topic, `Predicted share by ${over}`,
    `A line is the share that the formula predicts, with the rest held equal, and the band is its 95% interval. ${parallel}${note}`, ...curvesChart(shares, "%"))];
  if (!gaps.some(({ values }) => values)) return cards;
  return [...cards, card("predictions", topic, `The gap between groups by ${over}`,
    `In percentage points. Where the band crosses zero, there may be no difference. ${note}`, ...curvesChart(gaps, ""))];
}

function wordingCard({ by, found, top, omitted, note }, topic) {
  const words = found[topic];
  const lists = top[topic].map(([group, common, text]) =>
    make("details", {}, make("summary", { dir: "auto" }, make("b", {}, group), ` ${common.join(", ")}`), make("p", { dir: "auto" }, text)));
  return card("wording", topic, `Wording by ${by}`,
    `Such lists always differ a little by chance. Open one for the group's most typical text.${omitted ? ` ${omitted} more groups are not shown.` : ""}`,
    words.length ? rowsChart({ labels: words.map(([label]) => label) }, words.map(([, value]) => value), "") : "",
    make("p", { class: "quiet" }, words.length
      ? `The words that a group favours by more than chance, as a log ratio to the other groups: 0.7 is twice as often. ${note}`
      : `No group favours a word of this topic by more than chance. ${note}`),
    make("h3", {}, "Its commonest words in each group"), ...lists);
}

const correlationsCard = ({ partners, note }, topic) => card("correlations", topic, "Topics in the same documents",
  `The correlation of their shares, beyond what summing to one explains. If the pale 95% interval crosses zero, there may be none. ${note}`,
  rowsChart({ labels: partners[topic].map(([other]) => `${other}: ${data.topics[other].name}`) }, partners[topic].map(([, value]) => value), ""));

const findingCards = (topic) => [
  ...data.shares.map((each) => sharesCard(each, topic)),
  ...(data.effects ? [effectsCard(data.effects, topic)] : []),
  ...data.predictions.flatMap((each) => predictionCards(each, topic)),
  ...data.wording.map((each) => wordingCard(each, topic)),
  ...(data.correlations ? [correlationsCard(data.correlations, topic)] : []),
];
