"""New subjects among embeddings: clusters that take many new documents, and would take few old ones.

The old documents are known by their landmarks. All vectors are centred, and of length 1.
"""

import numpy as np
from scipy.stats import binom
from sklearn.preprocessing import normalize

from torchtopics.core.matrices import membership
from torchtopics.fitted.landmarks import Landmarks
from torchtopics.taxonomy.novelty.candidates import best_cover, merged_while_alike

_CANDIDATES = 30  # at least; a model with many topics gets more
_MOST_CENTRES = 1000  # documents around which a candidate may form
_NEIGHBOURS = 6  # documents in a first candidate
_STEPS, _FEWEST_MEMBERS = 3, 3
_NEARLY = 0.05  # a document joins a candidate whose cosine is within this of its landmark's
_CLEARLY = 0.1  # it counts for one whose cosine exceeds every old topic's by this
_FOR_LANDMARKS = 0.07  # and a landmark counts a little sooner
_UNSEEN = 4  # old documents that a candidate may take, though no landmark shows them
_LEVEL = 1e-3  # of the binomial test
_LEAST_RATIO = 2.5  # of a new subject's share of the new documents to its share of the old ones
_AS_ALIKE = 0.8  # candidates merge at this share of the old topics' usual cosine with a neighbour
_MERGED_FROM = (0.3, 0.7)  # the bounds of that cosine


def _owners(points: np.ndarray, sums: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Each point's nearest candidate, or -1 unless its cosine exceeds ``least``."""
    cosines = points @ normalize(sums).T
    return np.where(cosines.max(axis=1) > least, cosines.argmax(axis=1), -1)


def _settled(points: np.ndarray, sums: np.ndarray, least: np.ndarray) -> np.ndarray:
    for _ in range(_STEPS):
        if len(sums):
            members = membership(_owners(points, sums, least), len(sums))
            sums = (members @ points)[np.diff(members.indptr) >= _FEWEST_MEMBERS]
    return sums


def _first_candidates(points: np.ndarray, nearness: np.ndarray, n: int) -> np.ndarray:
    """Means of small neighbourhoods, which together bring the documents most beyond their landmarks."""
    centres = np.argsort(nearness, kind="stable")[: max(min(len(points), _MOST_CENTRES), len(points) // 3)]
    size = min(_NEIGHBOURS, len(points))
    neighbours = np.argpartition(-points[centres] @ points.T, size - 1, axis=1)[:, :size]
    means = normalize(points[neighbours].sum(axis=1))
    gains = (points @ means.T - nearness[:, None]).clip(min=0)
    gains[centres, np.arange(len(centres))] = 0
    return np.asarray(means[best_cover(gains, n)])


def _are_new(
    points: np.ndarray, sums: np.ndarray, least: np.ndarray, topics: np.ndarray, landmarks: Landmarks
) -> np.ndarray:
    marks, members = landmarks.directions.astype(np.float32), _owners(points, sums, least)
    to_topics, of_marks = points @ topics.T, marks @ topics.T
    needed, sums = to_topics.max(axis=1) + _CLEARLY, membership(members, len(sums)) @ points
    takers, mark_takers = (
        _owners(points, sums, needed),
        _owners(marks, sums, of_marks.max(1) + _FOR_LANDMARKS),
    )
    verdicts = []
    for candidate, own in enumerate(sums):
        rows = np.flatnonzero(takers == candidate)
        left_out = own - points[rows] * (members[rows, None] == candidate)
        cosines = (left_out * points[rows]).sum(axis=1) / np.linalg.norm(left_out, axis=1).clip(min=1e-9)
        n_new, n_old = (
            (cosines > needed[rows]).sum(),
            landmarks.sizes[mark_takers == candidate].sum() + _UNSEEN,
        )
        # If the topics that it takes from have grown, so would any part of them.
        donors = to_topics[rows].argmax(axis=1)
        staying = np.bincount(to_topics.argmax(axis=1)[takers < 0], minlength=len(topics))[donors].sum()
        before = np.bincount(of_marks.argmax(axis=1), landmarks.sizes, len(topics))[donors].sum()
        growth = max(len(points) / landmarks.sizes.sum(), staying / (before + _UNSEEN * len(rows) + 1))
        chance = binom.sf(n_new - 1, n_new + n_old, growth / (1 + growth))
        verdicts.append(chance < _LEVEL and n_new > _LEAST_RATIO * growth * n_old)
    return np.array(verdicts, bool)


def new_directions(points: np.ndarray, topics: np.ndarray, landmarks: Landmarks) -> np.ndarray:
    """(C, F) for the new subjects, which are about as coarse as the old ``topics``."""
    nearness = landmarks.nearness(points)
    least = nearness - _NEARLY
    neighbours = (topics @ topics.T - 3 * np.eye(len(topics))).max(axis=1)
    alike = float(np.clip(_AS_ALIKE * np.median(neighbours), *_MERGED_FROM))
    sums = _settled(points, _first_candidates(points, nearness, max(_CANDIDATES, len(topics) // 2)), least)
    sums = _settled(points, merged_while_alike(sums, alike), least)
    if len(sums):
        sums = sums[_are_new(points, sums, least, topics, landmarks)]
    sums = _settled(points, merged_while_alike(sums, alike), least)
    return np.asarray(normalize(sums)) if len(sums) else sums
