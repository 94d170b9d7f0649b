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


def meanings_of(fit: "Fit") -> Meanings:
    """They outlast many small steps of training, which would each pass for no change."""
    keys = {topic: f"{topic} {name}" for topic, name in enumerate(fit.names) if name}
    return {key: fit.meanings.get(key) or _meaning(fit, topic) for topic, key in keys.items()}


def without_stale_names(fit: "Fit") -> "Fit":
    """For a fit that took its names and their meanings from an earlier one."""
    names, moved = list(fit.names), list(fit.moved)
    for topic, name in enumerate(fit.names):
        if not name:
            continue
        similarity = fit.meanings[f"{topic} {name}"].cosine(_meaning(fit, topic))
        if similarity < (_SAME_DIRECTION if fit.reads_embeddings else _SAME_WORDS):
            names[topic] = ""
            moved.append(Moved(topic, name, round(similarity, _DIGITS)))
            warnings.warn(
                f"{moved[-1]} If the name still fits, give it again with name_topics.", stacklevel=6
            )
    kept = replace(fit, names=names, moved=moved)
    return replace(kept, meanings=meanings_of(kept))
