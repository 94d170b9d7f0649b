"""Checking what the functions are given. Shapes are checked while tracing, and values when a step runs."""

from typing import Any

import torch
from torch import Tensor

from torchtopics.core.counts import Counts
from torchtopics.errors import InputError

GivenCounts = Tensor | tuple[Tensor, Tensor, Tensor]
Numbers = Tensor | float

_LEAST = -0.01  # of what must not be negative; finite differences step just below zero


def float_type(topics: Tensor) -> torch.dtype:
    """What a step computes in. In half precision a rare word's probability would be 0."""
    return torch.float64 if topics.dtype == torch.float64 else torch.float32


def parts_of(counts: GivenCounts, topics: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor]:
    """``indptr``, ``words`` and ``values``; or, for dense counts, None twice and the matrix."""
    if not isinstance(topics, Tensor) or topics.dim() != 2:
        raise InputError("The topics must be a tensor with the shape (topics, words).")
    if (
        isinstance(counts, tuple | list)
        and len(counts) == 3
        and all(isinstance(part, Tensor) for part in counts)
    ):
        indptr, words, values = counts
        if indptr.dim() != 1 or words.dim() != 1 or values.dim() != 1:
            raise InputError("indptr, words and values must each have one dimension.")
        return indptr, words, values
    if not isinstance(counts, Tensor):
        raise InputError(
            f"The counts must be a tensor or (indptr, words, values), not a {type(counts).__name__}. "
            "Counts.of(corpus.counts) converts a corpus."
        )
    if counts.dim() != 2 or counts.shape[1] != topics.shape[1]:
        raise InputError(
            f"The counts must have shape (documents, {topics.shape[1]}), not {tuple(counts.shape)}."
        )
    return (None, None, counts) if counts.layout == torch.strided else Counts.of(counts)


def n_documents(indptr: Tensor | None, values: Tensor) -> Any:
    return values.shape[0] if indptr is None else indptr.shape[0] - 1


def like_topics(name: str, given: Numbers, topics: Tensor, *shapes: tuple[int, ...]) -> Tensor:
    """With the topics' device and type, and one of these shapes. A single number takes the first."""
    if not isinstance(given, Tensor):
        given = torch.tensor(given, dtype=float_type(topics), device=topics.device)
    given = given.to(topics.device, float_type(topics))
    if given.dim() == 0:
        return given.expand(shapes[0])
    if not any(given.dim() == len(shape) and given.shape == shape for shape in shapes):
        raise InputError(
            f"{name} must have the shape {' or '.join(map(str, shapes))}, not {tuple(given.shape)}."
        )
    return given


def require_valid(counts: Counts, n_words: int, tensors: dict[str, Tensor], signed: bool) -> None:
    """The kernels check no bounds. This makes the host wait once, for a flag of each rule."""
    indptr, words, values = counts
    if len(devices := {each.device for each in (*counts, *tensors.values())}) > 1:
        raise InputError(
            f"The tensors must be on one device, not on {' and '.join(sorted(map(str, devices)))}."
        )
    if (
        indptr.is_floating_point()
        or words.is_floating_point()
        or not len(indptr)
        or len(words) != len(values)
    ):
        raise InputError("indptr and words must be integers, and words and values must have one length.")
    rises = (indptr[0] == 0) & (indptr[-1] == len(words)) & (indptr.diff() >= 0).all()
    rules = {"indptr must rise from 0 to the number of entries.": rises}
    if len(words):
        least, most = words.aminmax()
        rules[f"Every word must be a number from 0 to {n_words - 1:,}."] = (least >= 0) & (most < n_words)
    for name, each in tensors.items():
        if each.numel():
            least, most = each.aminmax()
            rule = f"{name} must be finite{'' if signed else ', and not negative'}."
            rules[rule] = (least > (-torch.inf if signed else _LEAST)) & (most < torch.inf)
    for rule, holds in zip(rules, torch.stack(list(rules.values())).tolist(), strict=True):
        if not holds:
            raise InputError(rule)
