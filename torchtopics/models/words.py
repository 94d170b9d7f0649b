"""Topics as lists of words."""

import html

import numpy as np


def top_columns(topics: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's ``n`` largest values, largest first, ties by column."""
    n = min(n, topics.shape[1])
    floors = np.partition(topics, -n, axis=1)[:, -n]
    candidates = (np.flatnonzero(row >= floor) for row, floor in zip(topics, floors, strict=True))
    return np.array(
        [
            each[np.argsort(-row[each], kind="stable")[:n]]
            for row, each in zip(topics, candidates, strict=True)
        ]
    )


def html_table(caption: str, shares: np.ndarray, top_words: list[list[str]]) -> str:
    """For a notebook: the topics by size."""
    left = 'style="text-align:left"'
    rows = "".join(
        f"<tr><td>{k}</td><td>{shares[k]:.1%}</td><td {left}>{html.escape(', '.join(top_words[k]))}</td></tr>"
        for k in np.argsort(-shares, kind="stable")
    )
    head = f"<tr><th>Topic</th><th>Share</th><th {left}>Top words</th></tr>"
    return (
        f"<table><caption>{html.escape(caption)}</caption><thead>{head}</thead><tbody>{rows}</tbody></table>"
    )
