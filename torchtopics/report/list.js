// The list of themes and topics. It is one stop for the Tab key, and the arrows move within it.
let chosen = null;
let matches = null; // topic number -> its part of the searched words, and why else it is listed

const rankedWords = (topic) => topic.rankings[byId("relevance").value].map((place) => topic.words[place]);
const caption = (topic) => rankedWords(topic).slice(0, 10).map(([word]) => word).join(", ");
const isByTheme = () => inThemes.length > 0 && byId("by-theme").checked;
const listed = () => (matches ? [...matches.keys()].map((number) => data.topics[number]) : isByTheme() ? inThemes : bySize);
const largestShare = Math.max(...bySize.map(({ share }) => share));
const buttonOf = (topic) => byId("list").querySelector(`[data-topic="${topic.number}"]`);

function topicButton(topic, share = topic.share, largest = largestShare, label = percent(share)) {
  const size = make("span", { class: "size", style: `background-size:${(100 * share) / largest}% 100%` }, label);
  const note = make("em", {}, noteOn(topic));
  const text = make("span", { dir: "auto" }, make("span", { class: "title" }, make("strong", {}, topic.name), note), make("small", {}, caption(topic)));
  const attributes = { class: `topic${topic.mark ? " marked" : ""}${isWeak(topic) ? " weak" : ""}`, "data-topic": topic.number };
  const button = make("button", attributes, make("b", {}, topic.number), size, text);
  button.onclick = () => pick(topic, button);
  return button;
}

// The stop is the chosen topic, or its theme while that is closed.
function markChosen() {
  const list = byId("list"), current = chosen && buttonOf(chosen), group = current?.closest("details");
  const stop = group?.open === false ? group.firstChild : current ?? list.querySelector("summary, .topic");
  for (const each of list.querySelectorAll("summary, .topic")) each.tabIndex = each === stop ? 0 : -1;
  for (const button of list.querySelectorAll(".topic")) button.setAttribute("aria-current", button === current);
}

function drawList() {
  const button = (topic) => (matches ? topicButton(topic, matches.get(topic.number).part, 1, matches.get(topic.number).reason) : topicButton(topic));
  byId("order").hidden = Boolean(matches) || !inThemes.length;
  byId("list").replaceChildren(...(matches || !isByTheme() ? listed().map(button) : data.themes.map((theme) => themeGroup(theme, button))));
  markChosen();
}

// Scrolls the list alone, not the page.
function revealChosen(opensTheme) {
  const list = byId("list"), current = buttonOf(chosen), group = current?.closest("details");
  if (group && opensTheme) {
    group.open = true;
    openThemes.add(themeOf.get(chosen.number));
  }
  if (current && group?.open !== false) {
    list.scrollTop = Math.min(Math.max(list.scrollTop, current.offsetTop + current.offsetHeight + 1 - list.clientHeight), current.offsetTop);
  }
  markChosen();
}

// Elsewhere on the page, the arrows scroll as usual.
function step(event) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key], topics = listed();
  if (!move || !topics.length || event.target.type === "radio" || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const theme = event.target.closest("summary")?.parentNode;
  const from = theme ? topics.indexOf(data.topics[theme.querySelector(".topic").dataset.topic]) - (move > 0) : topics.indexOf(chosen);
  const topic = topics[Math.min(Math.max(from + move, 0), topics.length - 1)];
  remember(topic, "keys");
  show(topic);
  if (event.target !== byId("query")) focusOn(buttonOf(topic));
}
