// Themes, which open into their topics in the list, and give the map its colours.
const themeOf = new Map(data.themes.flatMap((theme) => theme.topics.map((number) => [number, theme])));
const openThemes = new Set();
const HUES = [215, 25, 150, 320, 45, 185, 265, 0, 90, 240];
const LIGHTS = [52, 30, 74]; // for each round of the hues
const hueAt = (place) => `--hue:${HUES[place % HUES.length]};--light:${LIGHTS[Math.floor(place / HUES.length) % LIGHTS.length]}%`;
const hueOf = (theme) => hueAt(data.themes.indexOf(theme));
const inThemes = data.themes.flatMap((theme) => theme.topics.map((number) => data.topics[number]));

function themeGroup(theme, buttonOf) {
  const marks = theme.topics.map((number) => data.topics[number].mark), mark = marks.every(Boolean) && marks[0];
  const nWeak = theme.topics.filter((number) => isWeak(data.topics[number])).length;
  const about = [`${theme.topics.length} topic${theme.topics.length > 1 ? "s" : ""}`, nWeak && `${nWeak} weak`, mark, texts(theme), quoted(theme.example)];
  const label = make("span", { dir: "auto" }, make("strong", {}, theme.name), make("small", {}, about.filter(Boolean).join(" · ")));
  const size = make("span", { class: "size", style: `background-size:${(100 * theme.share) / data.themes[0].share}% 100%` }, percent(theme.share));
  const group = make("details", { class: "theme", style: hueOf(theme) }, make("summary", { tabindex: -1 }, size, label),
    ...theme.topics.map((number) => buttonOf(data.topics[number])));
  group.open = openThemes.has(theme);
  group.ontoggle = () => {
    openThemes[group.open ? "add" : "delete"](theme);
    markChosen();
  };
  return group;
}
