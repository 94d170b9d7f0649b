"""What the figures share: choosing topics, marks, and the texts around the panels."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.clusters import caption_of
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

Topics = int | str | Sequence[int | str] | None
Labels = Mapping[Any, str] | None
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vPX"
MOST_PANELS, MOST_ROWS, _MOST_CHOSEN = 12, 40, 100
_CAPTION_LETTERS_AN_INCH, _TITLE_LETTERS = 15, 34


def plain(text: object, width: int = 42, max_lines: int = 2) -> str:
    """matplotlib would read a text between dollar signs as mathematics."""
    return "\n".join(textwrap.wrap(str(text), width, max_lines=max_lines, placeholder="…")).replace(
        "$", r"\$"
    )


def renamed(text: Any, labels: Labels) -> str:
    return str((labels or {}).get(text, text))


def require_table(table: Any, column: str, source: str) -> None:
    if column not in getattr(table, "columns", ()) or table.empty:
        raise InputError(f"plot_{source} takes rows of the table that {source} returns.")


def chosen(table: "DataFrame", topics: Topics, merit: Any, most: int) -> list[int]:
    """The numbers of the topics that are named, or else of the ``most`` with the largest merit."""
    if topics is None:
        return sorted(merit.fillna(0).nlargest(most).index)
    numbers = []
    for wanted in [topics] if np.isscalar(topics) else topics:  # type: ignore[union-attr]
        found = table["topic"][table["name" if isinstance(wanted, str) else "topic"] == wanted]
        if found.empty:
            raise InputError(f"The table has no topic {wanted!r}.")
        numbers += found.unique().tolist()
    if not 0 < len(numbers) <= _MOST_CHOSEN:
        raise InputError(f"topics lists {len(numbers):,} topics, and a figure can show 1 to {_MOST_CHOSEN}.")
    return numbers


def choice_in_words(table: "DataFrame", topics: Topics, numbers: Sequence[int], reason: str) -> str:
    """For the caption, if the figure and not the user chose to leave topics out."""
    n_topics = table["topic"].nunique()
    if topics is not None or len(numbers) == n_topics:
        return ""
    return f"Of {n_topics:,} topics, these are the {len(numbers)} {reason}."


def topic_title(rows: "DataFrame") -> str:
    return plain(f"{rows['name'].iloc[0]} ({rows['topic'].iloc[0]})", _TITLE_LETTERS)


def draw_points(panel: Any, values: Any, places: Any, style: int = 0, **options: Any) -> None:
    """``values`` has the columns of an estimate and its two bounds."""
    (estimate, low, high), colour = np.asarray(values, float).T, COLOURS[style % len(COLOURS)]
    panel.hlines(places, low, high, color=colour, linewidth=1.4)
    panel.plot(estimate, places, MARKERS[style % len(MARKERS)], color=colour, markersize=4.5, **options)


def add_legend(figure: Any, panels: Sequence[Any]) -> None:
    found = {
        label: mark for each in panels for mark, label in zip(*each.get_legend_handles_labels(), strict=True)
    }
    figure.legend(found.values(), found, loc="outside right upper", frameon=False)
    figure.set_figwidth(figure.get_figwidth() + 1.6)


def finish(figure: Any, table: "DataFrame", title: str | None, notes: Sequence[str] = ()) -> Any:
    """Add the user's title, and a caption that says what the intervals are clustered by."""
    if title:
        figure.suptitle(plain(title, 90))
    if caption := " ".join(filter(None, [caption_of(table), *notes])):
        width = int(_CAPTION_LETTERS_AN_INCH * figure.get_figwidth())
        figure.supxlabel(plain(caption, width, 5), fontsize=8, color="0.35")
    return figure
