"""What later texts did to a taxonomy: the topics that they added, and the names that no longer fit."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.fitted.words import top_columns

if TYPE_CHECKING:
    from torchtopics.fitted.fit import Fit

_N_WORDS, _DIGITS = 30, 4
_SAME_WORDS, _SAME_DIRECTION = 0.6, 0.88  # cosines, below which a topic has moved


class Extension(NamedTuple):
    """What ``extend`` found. Printed, it is a sentence."""

    n_documents: int
    topics: Sequence[int]
    names: Sequence[str]
    sizes: Sequence[int]  # the new documents whose largest topic each one is

    def __str__(self) -> str:
        opening = f"The {self.n_documents:,} new documents have"
        if not self.topics:
            return f"{opening} no subject that the model lacked, so its topics are as they were."
        listed = (
            f'topic {topic}, "{name}", with {size:,} documents'
            for topic, name, size in zip(self.topics, self.names, self.sizes, strict=True)
        )
        return f"{opening} {len(self.topics)} new subject{'s' * (len(self.topics) > 1)}: {'; '.join(listed)}."


class Moved(NamedTuple):
    """A topic that further training changed, and the name that it lost. Printed, it is a sentence."""

    topic: int
    name: str
    similarity: float  # the cosine with what it was

    def __str__(self) -> str:
        return f'Topic {self.topic} has changed, and is no longer called "{self.name}".'


class Meaning(NamedTuple):
    """A named topic before any further training: its direction, or else its top words' weights."""

    columns: Sequence[int]
    values: Sequence[float]

    def cosine(self, other: "Meaning") -> float:
        own = dict(zip(self.columns, self.values, strict=True))
        return sum(own.get(column, 0) * value for column, value in zip(*other, strict=True))


Meanings = Mapping[str, Meaning]  # by a topic's number and name, so that naming it anew begins anew


def _meaning(fit: "Fit", topic: int) -> Meaning:
    row = fit.arrays["directions_"][fit.best, topic] if fit.reads_embeddings else fit.topics[topic]
    columns = np.arange(len(row)) if fit.reads_embeddings else top_columns(row[None], _N_WORDS)[0]
    values = row[columns].astype(float) / max(np.linalg.norm(row[columns]), 1e-30)
    return Meaning(columns.tolist(), values.round(_DIGITS).tolist())


def _named_themes(fit: "Fit") -> dict[int, list[tuple[int, str]]]:
    """Each one's topics, with their keys among the meanings."""
    tree = fit.named_tree
    groups = enumerate(zip(tree.groups(), tree.names, strict=True)) if tree else ()
    return {theme: [(k, f"{k}: {name}") for k in group] for theme, (group, name) in groups if name}


def meanings_of(fit: "Fit") -> Meanings:
    """They outlast many small steps of training, which would each pass for no change."""
    keys = [(topic, f"{topic} {name}") for topic, name in enumerate(fit.names) if name]
    keys += [each for topics in _named_themes(fit).values() for each in topics]
    return {key: fit.meanings.get(key) or _meaning(fit, topic) for topic, key in keys}


def _similarity_if_moved(fit: "Fit", topic: int, key: str) -> float | None:
    similarity = fit.meanings[key].cosine(_meaning(fit, topic))
    return similarity if similarity < (_SAME_DIRECTION if fit.reads_embeddings else _SAME_WORDS) else None


def _without_stale_themes(fit: "Fit") -> "Fit":
    """A theme loses its name once most of its share is in topics that have moved."""
    if not (tree := fit.named_tree):
        return fit
    names, shares = list(tree.names), fit.shares()
    for theme, topics in _named_themes(fit).items():
        moved = sum(shares[k] for k, key in topics if _similarity_if_moved(fit, k, key) is not None)
        if moved > sum(shares[k] for k, _ in topics) / 2:
            warnings.warn(
                f'Theme {theme} has changed, and is no longer called "{names[theme]}". '
                "If the name still fits, give it again with set_themes.",
                stacklevel=7,
            )
            names[theme] = ""
    return replace(fit, kept_tree=tree._replace(names=names))


def without_stale_names(fit: "Fit") -> "Fit":
    """For a fit that took its names and their meanings from an earlier one."""
    names, moved = list(fit.names), list(fit.moved)
    for topic, name in enumerate(fit.names):
        if name and (similarity := _similarity_if_moved(fit, topic, f"{topic} {name}")) is not None:
            names[topic] = ""
            moved.append(Moved(topic, name, round(similarity, _DIGITS)))
            warnings.warn(
                f"{moved[-1]} If the name still fits, give it again with name_topics.", stacklevel=6
            )
    kept = replace(_without_stale_themes(fit), names=names, moved=moved)
    return replace(kept, meanings=meanings_of(kept))
