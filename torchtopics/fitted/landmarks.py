"""A summary of where a corpus's embeddings lie: the means of many small groups of documents."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.preprocessing import normalize

from torchtopics.core.matrices import membership

MOST_DOCUMENTS = 8000
_FIRST_GROUP, _SMALLEST_GROUP = 3, 4  # documents; a smaller group would show too much of one
_AXES = 96  # principal axes, in which documents are grouped
_FOR_AXES = 2000  # documents that they are found from
_BLOCK = 512  # documents that are compared at a time


class Landmarks(NamedTuple):
    directions: np.ndarray  # (L, F), unit vectors in float16
    sizes: np.ndarray  # (L,) documents

    def nearness(self, points: np.ndarray) -> np.ndarray:
        """Each unit vector's largest cosine with a landmark."""
        directions = self.directions.astype(np.float32).T
        blocks = (points[first : first + _BLOCK] for first in range(0, len(points), _BLOCK))
        return np.concatenate([(block @ directions).max(axis=1) for block in blocks])

    def joined(self, other: "Landmarks") -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))


def _nearest(points: np.ndarray, sums: np.ndarray) -> np.ndarray:
    centres = normalize(sums).T
    blocks = (points[first : first + _BLOCK] for first in range(0, len(points), _BLOCK))
    return np.concatenate([(block @ centres).argmax(axis=1) for block in blocks])


def groups_of(points: np.ndarray) -> np.ndarray:
    """Each shuffled unit vector's group, by k-means on the principal axes that dissolves the small groups."""
    some = points[:_FOR_AXES]
    flat = normalize(points @ np.linalg.eigh(some.T @ some)[1][:, -_AXES:])
    owners = _nearest(flat, flat[: max(len(flat) // _FIRST_GROUP, 1)])
    for smallest in range(2, _SMALLEST_GROUP + 1):
        sizes = np.bincount(owners)
        sums = (membership(owners, len(sizes)) @ flat)[sizes >= min(smallest, sizes.max())]
        owners = _nearest(flat, sums)
    sizes = np.bincount(owners)
    is_large = sizes >= min(_SMALLEST_GROUP, sizes.max())
    if len(strays := np.flatnonzero(~is_large[owners])):
        owners[strays] = np.flatnonzero(is_large)[_nearest(flat[strays], sums[: len(sizes)][is_large])]
    return np.unique(owners, return_inverse=True)[1]


def landmarks_of(points: np.ndarray, owners: np.ndarray) -> Landmarks:
    sizes = np.bincount(owners)
    return Landmarks(normalize(membership(owners, len(sizes)) @ points).astype(np.float16), sizes)


def nearness_if_new(points: np.ndarray, owners: np.ndarray, n: int) -> np.ndarray:
    """``Landmarks.nearness`` of the first ``n`` points, each left out of its own group."""
    sums, own = membership(owners, owners.max() + 1) @ points, points[:n]
    cosines = own @ normalize(sums).T
    cosines[np.arange(len(own)), owners[:n]] = (normalize(sums[owners[:n]] - own) * own).sum(axis=1)
    return np.asarray(cosines.max(axis=1))
