"""Threefry as tensor ops. Words are int32, whose sums wrap as unsigned ones do."""

import hashlib

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.random import N_ROUNDS, PARITY, ROTATIONS


def threefry(key0: Tensor, key1: Tensor, row: Tensor, column: Tensor) -> tuple[Tensor, Tensor]:
    """Two random words for each element of the broadcast arguments."""
    schedule = (key0, key1, key0 ^ key1 ^ PARITY)
    x, y = (word.contiguous() for word in torch.broadcast_tensors(row + key0, column + key1))
    for round_ in range(N_ROUNDS):
        shift = ROTATIONS[round_ % 8]
        x += y
        carried = (y >> (32 - shift)).bitwise_and_((1 << shift) - 1)  # >> extends the sign
        y.bitwise_left_shift_(shift).bitwise_or_(carried).bitwise_xor_(x)
        if round_ % 4 == 3:
            n = round_ // 4 + 1
            x += schedule[n % 3]
            y += schedule[(n + 1) % 3] + n
    return x, y


def to_uniform(word: Tensor) -> Tensor:
    """One of 2^23 midpoints: never 0 or 1, and 1 - u is exact."""
    return ((word & 0x7FFFFF) + 0.5) * 2.0**-23


def uniform(keys: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """Uniform numbers with a leading chain axis; ``keys`` is (C, 2)."""
    shape = (-1,) + (1,) * max(row.dim(), column.dim())
    word, _ = threefry(keys[:, 0].view(shape), keys[:, 1].view(shape), row.int(), column.int())
    return to_uniform(word)


def make_keys(seed: int, n_chains: int, n_iterations: int) -> Tensor:
    """The key of every iteration and chain, (n_iterations, C, 2)."""
    digest = hashlib.blake2b(str(seed).encode(), digest_size=8).digest()
    key0, key1 = torch.from_numpy(np.frombuffer(digest, "<i4").copy())
    iterations = torch.arange(n_iterations, dtype=torch.int32)[:, None]
    chains = torch.arange(n_chains, dtype=torch.int32)
    return torch.stack(threefry(key0, key1, iterations, chains), dim=-1)
