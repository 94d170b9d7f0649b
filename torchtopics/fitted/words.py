"""Topics as lists of words."""

import numpy as np
import torch
from torch import Tensor

_RELEVANCE = 0.6  # the λ that Sievert and Shirley found best
_RUN = 64  # columns


def block_rows(row_length: int, device: torch.device) -> int:
    """How many rows to rank together: on a CPU, so few that they stay in the cache."""
    return max((2**20 if device.type == "cpu" else 2**25) // row_length, 1)


def _in_order(values: Tensor, columns: Tensor, n: int) -> Tensor:
    """The places of each row's ``n`` largest values, ties by their ``columns``."""
    bits = (values.float() + 0.0).view(torch.int32)  # adding zero makes -0 into 0
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # integers in the order of the floats
    keys = (ordered.long() << 32).sub_(columns)
    return keys.topk(min(n, values.shape[-1])).indices


def largest(values: Tensor, n: int) -> Tensor:
    """The columns of each row's ``n`` largest values, largest first, ties by column."""
    columns = torch.arange(values.shape[-1], device=values.device)
    if (n_runs := len(columns) // _RUN) < 2 * n:
        return _in_order(values, columns, n)
    # They lie in the n runs with the largest maxima, which are far quicker to find than a top-k.
    whole = values[..., : n_runs * _RUN].unflatten(-1, (n_runs, _RUN))
    runs = largest(whole.amax(-1), n)[..., None] * _RUN + columns[:_RUN]
    columns = torch.cat([runs.flatten(-2), columns[n_runs * _RUN :].expand(*values.shape[:-1], -1)], -1)
    return columns.gather(-1, _in_order(values.gather(-1, columns), columns, n))


def top_columns(topics: np.ndarray, n: int, device: torch.device | None = None) -> np.ndarray:
    """``largest`` for an array, on the device."""
    device = device or torch.device("cpu")
    step = block_rows(topics.shape[1], device)
    blocks = (
        torch.tensor(topics[first : first + step], device=device) for first in range(0, len(topics), step)
    )
    return torch.cat([largest(block, n) for block in blocks]).cpu().numpy()


def relevance_terms(
    topics: np.ndarray, shares: np.ndarray, probabilities: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A word's relevance to a topic is the first of these less (1 - λ) times the second.

    That is log φ - (1 - λ) log p(w) (Sievert and Shirley, 2014). For signed topics it is the weight
    less (1 - λ) times the word's largest weight in another topic.
    """
    if probabilities:
        return np.log(np.maximum(topics, 1e-30)), np.log(
            np.maximum(shares.astype(np.float32) @ topics, 1e-30)
        )
    second, first = np.partition(np.vstack([topics, np.zeros_like(topics[:1])]), -2, axis=0)[-2:]
    return topics, np.asarray(np.where(topics == first, second, first))


def relevance(topics: np.ndarray, shares: np.ndarray, probabilities: bool) -> np.ndarray:
    own, others = relevance_terms(topics, shares, probabilities)
    return np.asarray(own - np.float32(1 - _RELEVANCE) * others)
