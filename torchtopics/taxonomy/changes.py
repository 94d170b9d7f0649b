"""Which names outlast further training, and which no longer fit their topics."""

import warnings

import numpy as np

from torchtopics.fitted.annotations import Annotations, Meaning, Meanings, Moved
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.words import top_columns

_N_WORDS, _DIGITS = 30, 4
_SAME_WORDS, _SAME_DIRECTION = 0.6, 0.88  # cosines, below which a topic has moved


def _meaning(fit: Fit, topic: int) -> Meaning:
    row = fit.arrays["directions_"][fit.best, topic] if fit.reads_embeddings else fit.topics[topic]
    columns = np.arange(len(row)) if fit.reads_embeddings else top_columns(row[None], _N_WORDS)[0]
    values = row[columns].astype(float) / max(np.linalg.norm(row[columns]), 1e-30)
    return Meaning(columns.tolist(), values.round(_DIGITS).tolist())


def _named_themes(fit: Fit) -> dict[int, list[tuple[int, str]]]:
    """Each one's topics, with their keys among the meanings."""
    tree = fit.notes.named_tree
    groups = enumerate(zip(tree.groups(), tree.names, strict=True)) if tree else ()
    return {theme: [(k, f"{k}: {name}") for k in group] for theme, (group, name) in groups if name}


def meanings_of(fit: Fit) -> Meanings:
    """They outlast many small steps of training, which would each pass for no change."""
    keys = [(topic, f"{topic} {name}") for topic, name in enumerate(fit.notes.names) if name]
    keys += [each for topics in _named_themes(fit).values() for each in topics]
    return {key: fit.notes.meanings.get(key) or _meaning(fit, topic) for topic, key in keys}


def carried_over(fit: Fit) -> Annotations:
    """For a fit that starts from this one's topics."""
    return Annotations(names=fit.notes.names, tree=fit.notes.named_tree, meanings=meanings_of(fit))


def _similarity_if_moved(fit: Fit, topic: int, key: str) -> float | None:
    similarity = fit.notes.meanings[key].cosine(_meaning(fit, topic))
    return similarity if similarity < (_SAME_DIRECTION if fit.reads_embeddings else _SAME_WORDS) else None


def _without_stale_themes(fit: Fit) -> Fit:
    """A theme loses its name once most of its share is in topics that have moved."""
    if not (tree := fit.notes.named_tree):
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
    return fit.annotated(tree=tree._replace(names=names))


def without_stale_names(fit: Fit) -> Fit:
    """For a fit that took its names and their meanings from an earlier one."""
    names, moved = list(fit.notes.names), list(fit.notes.moved)
    for topic, name in enumerate(fit.notes.names):
        if name and (similarity := _similarity_if_moved(fit, topic, f"{topic} {name}")) is not None:
            names[topic] = ""
            moved.append(Moved(topic, name, round(similarity, _DIGITS)))
            warnings.warn(
                f"{moved[-1]} If the name still fits, give it again with name_topics.", stacklevel=6
            )
    kept = _without_stale_themes(fit).annotated(names=names, moved=moved)
    return kept.annotated(meanings=meanings_of(kept))
