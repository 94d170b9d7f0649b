"""Declaring a model's fitted arrays, and the rules by which several topics become one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from torchtopics.corpus.metadata.design import Design


class Group(NamedTuple):
    """Topics of one chain that are merged."""

    arrays: dict[str, np.ndarray]  # by attribute, with these topics along the first axis
    weights: np.ndarray  # each one's part of the group's size
    has_probabilities: bool
    design: Design | None


# From an array with a group's topics along its first axis to the value of their merged topic.
Rule = Callable[[np.ndarray, Group], Any]


def add(values: np.ndarray, group: Group) -> Any:
    return values.sum(axis=0)


def least(values: np.ndarray, group: Group) -> Any:
    return values.min(axis=0)


def mean_direction(values: np.ndarray, group: Group) -> Any:
    mean = group.weights @ values
    return mean / max(np.linalg.norm(mean), 1e-30)


def mean_topic(values: np.ndarray, group: Group) -> Any:
    return group.weights @ values if group.has_probabilities else mean_direction(values, group)


@dataclass
class Array:
    """A fitted attribute, declared in its model's class: ``weights_ = Array("K", merge=add)``.

    Read on a model, it gives the reported chain's array.
    """

    axes: str  # K is for topics, V for words and D for documents
    merge: Rule | None = None
    optional: bool = False  # only some fits have it
    gives_sizes: bool = False  # its sums by topic are the topics' sizes

    @property
    def topic_axis(self) -> int | None:
        return self.axes.index("K") if "K" in self.axes else None

    def __set_name__(self, kind: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, kind: type | None = None) -> Any:
        if model is None:
            return self
        if self.name not in model.fit_.arrays:
            raise AttributeError(f"This fit of {type(model).__name__} has no {self.name}.")
        return model.fit_.arrays[self.name][model.fit_.best]

    def __set__(self, model: Any, value: Any) -> None:
        chains = np.array(model.fit_.arrays[self.name])
        chains[model.fit_.best] = value
        model.adopt(model.fit_.with_arrays(model.fit_.arrays | {self.name: chains}))
