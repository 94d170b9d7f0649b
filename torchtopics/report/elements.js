"use strict";
// The page's data, and making elements. The other scripts follow this one in the same scope.
const untouched = document.documentElement.cloneNode(true); // from which a copy of the page is saved
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const bySize = [...data.topics].sort((a, b) => Boolean(a.mark) - Boolean(b.mark) || b.share - a.share); // marked ones last
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const texts = ({ count }) => (count === null ? "" : `${count.toLocaleString("en")} text${count === 1 ? "" : "s"}`);
const topWords = (topic) => topic.rankings.at(-1).map((place) => topic.words[place][0]);
const isWeak = ({ stability }) => stability !== null && stability < data.firm;
const noteOn = (topic) => [texts(topic), topic.mark, isWeak(topic) && "weak"].filter(Boolean).join(" · ");
const isNarrow = () => matchMedia("(max-width: 900px)").matches;
const quoted = (text) => text && `“${text}”`;

// Strings among the children become text nodes, never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const make = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// It scrolls no further than is needed to keep the focus in the window.
function focusOn(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}
