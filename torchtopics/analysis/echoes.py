"""Topics that merely reproduce a column of the metadata, such as one topic for each airline."""

import numpy as np

from torchtopics.corpus.metadata.variables import kind_of
from torchtopics.corpus.text.tokenizer import fold
from torchtopics.taxonomy.typical import DocumentSummary

_MOST_GROUPS, _MOST_COLUMNS, _MOST_DOCUMENTS = 100, 30, 20_000  # that are looked at
_FEWEST_DOCUMENTS = 20  # that a topic leads
_PURE = 0.9  # of those are in one group,
_LARGEST_GROUP = 0.6  # which has at most this share of all documents.
_MOST_OF_GROUP = 0.5  # They are this much of the group, or else the topic's first words name it
_N_WORDS = 3


def _is_named(group: str, words: list[str]) -> bool:
    name = "".join(filter(str.isalnum, fold(group)))
    return len(name) > 2 and any(name in word.replace("_", "").lower() for word in words)


def echoes(summary: DocumentSummary) -> list[str]:
    """For each topic, such as "airline = Delta"; or ""."""
    import pandas as pd

    model, corpus = summary.applied.model, summary.applied.corpus
    found, rows = [""] * model.n_topics_, np.flatnonzero(summary.applied.has_topics & corpus.is_original)
    rows = rows[:: len(rows) // _MOST_DOCUMENTS + 1]
    words = None
    for name, column in list(corpus.table.columns().items())[:_MOST_COLUMNS]:
        values = column.values.iloc[rows]
        groups, names = pd.factorize(values.astype(str).where(values.notna()))
        if kind_of(values) == "dates" or not 1 < len(names) <= _MOST_GROUPS:
            continue
        table = np.zeros((model.n_topics_, len(names)))
        np.add.at(table, (summary.leading[rows][groups >= 0], groups[groups >= 0]), 1)
        sizes, led = table.sum(axis=0), table.sum(axis=1)
        for topic in np.flatnonzero((led >= _FEWEST_DOCUMENTS) & (table.max(axis=1) >= _PURE * led)):
            group, words = table[topic].argmax(), words or model.readable_words(_N_WORDS)
            is_echo = table[topic, group] >= _MOST_OF_GROUP * sizes[group] or _is_named(
                names[group], words[topic]
            )
            if is_echo and sizes[group] <= _LARGEST_GROUP * sizes.sum():
                found[topic] = found[topic] or f"{name} = {names[group]}"
    return found
