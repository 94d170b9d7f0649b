"""Effects, with a panel for each term."""

from typing import TYPE_CHECKING, Any

from torchtopics.analysis.figures import new_figure
from torchtopics.analysis.plots import parts
from torchtopics.analysis.plots.parts import Labels, Topics, plain
from torchtopics.analysis.terms import plain_terms
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame


def plot_effects(
    table: "DataFrame",
    term: str | None = None,
    topics: Topics = None,
    *,
    title: str | None = None,
    xlabel: str = "Change in share (points), 95% interval",
    labels: Labels = None,
) -> Any:
    """Estimates with their intervals, as a matplotlib figure with a panel for each term.

    Parameters
    ----------
    term : str, optional
        By default all but the intercept and the parts of curves, which ``plot_predictions`` shows better.
    topics : numbers or names, optional
        By default all, or the 40 with the largest effects.
    labels : dict, optional
        Your own title for each ``term``.
    """
    parts.require_table(table, "term", "effects")
    known = list(table["term"].unique())
    terms = [term] if term else (plain_terms(known) or known[1:] or known)[: parts.MOST_PANELS]
    if terms[0] not in known:
        raise InputError(f"The table has no term {term!r}. Its terms are: {', '.join(known)}.")
    first = table[table["term"] == terms[0]].set_index("topic")
    numbers = parts.chosen(table, topics, first["estimate"].abs(), parts.MOST_ROWS)
    order = first.loc[numbers].sort_values("estimate").index
    figure, panels = new_figure(len(terms), 3, (3.6, 0.24 * len(order) + 1.1))
    figure.set_figwidth(3.6 * min(len(terms), 3) + 3)
    for place, (panel, name) in enumerate(zip(panels, terms, strict=True)):
        rows = table[table["term"] == name].set_index("topic").loc[order]
        panel.axvline(0, color="0.4", linewidth=0.8)
        parts.draw_points(panel, 100 * rows[["estimate", "low", "high"]], range(len(rows)))
        names = [plain(f"{each:.50} ({k})", 60) for k, each in rows["name"].items()]
        panel.set_yticks(range(len(rows)), names if place % 3 == 0 else [""] * len(rows))
        in_words = (labels or {}).get(name) or rows.get("label", rows["term"]).iloc[0]
        panel.set_title(plain(in_words, 38, 3), fontsize=11)
        panel.set(xlabel=plain(xlabel), ylim=(-0.7, len(rows) - 0.3))
    choice = parts.choice_in_words(table, topics, numbers, "with the largest effects in the first panel")
    return parts.finish(figure, table[table["term"].isin(terms)], title, [choice])
