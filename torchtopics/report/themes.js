// Themes, which open into their topics in the list, and give the map its colours.
const themeOf = new Map(data.themes.flatMap((theme) => theme.topics.map((number) => [number, theme])));
const openThemes = new Set();
const HUES = [215, 25, 150, 320, 45, 185, 265, 0, 90, 240];
const hueOf = (theme) => `--hue:${HUES[data.themes.indexOf(theme) % HUES.length]}`;
const inThemes = data.themes.flatMap((theme) => theme.topics.map((number) => data.topics[number]));

function themeGroup(theme, buttonOf) {
  const about = [`${theme.topics.length} topic${theme.topics.length > 1 ? "s" : ""}`, texts(theme), quoted(theme.example)];
  const label = make("span", { dir: "auto" }, make("strong", {}, theme.name), make("small", {}, about.filter(Boolean).join(" · ")));
  const size = make("span", { class: "size", style: `background-size:${(100 * theme.share) / data.themes[0].share}% 100%` }, percent(theme.share));
  const group = make("details", { class: "theme", style: hueOf(theme) }, make("summary", {}, size, label),
    ...theme.topics.map((number) => buttonOf(data.topics[number])));
  group.open = openThemes.has(theme);
  group.ontoggle = () => (group.open ? openThemes.add(theme) : openThemes.delete(theme));
  return group;
}
