"""Dirichlet draws in vector lanes.

Nearly every entry of Φ has count zero, and nearly every such draw passes a cheap test at its
first attempt. A tile settles those in place and marks the rest, which are then packed into
full vectors and retried until none is left.

A draw is one long chain of dependent instructions. Cutting it into several short loops lets the
processor overlap neighbouring vectors.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.cpu.functions import exp, exp_remainder, log
from torchtopics.core.ops.cpu.simd import (
    LANES,
    bits,
    floats,
    inline,
    kernel,
    lane_numbers,
    load,
    lowest_bit,
    pointer,
    prefetch,
    sqrt,
    store,
    where,
)
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room, int_room
from torchtopics.core.ops.dirichlet import Topics, reference
from torchtopics.core.ops.random import NEXT_ATTEMPT, PROPORTIONS, TOPICS
from torchtopics.core.ops.random.numba_kernel import uniforms

_TILE = 2048  # entries; a tile's lists stay in the first-level cache
_TILES_PER_ITEM = 16
_SMALLEST_SAFE_TOTAL = 1e-10  # draws below 1e-24 are flushed, which such a total cannot notice


class _Scratch(NamedTuple):
    """Each has an element for every entry of a tile, and a spare vector."""

    shapes: Any
    us: Any  # the two uniform numbers of an attempt; a retry's draw replaces the first
    vs: Any
    small_marks: Any  # for each vector, a bit for each draw of shape below 1 that is not settled
    large_marks: Any  # and for each of shape 1 or more
    places: Any  # of the listed draws, in the tile
    rows: Any  # and their counters
    columns: Any


@inline
def _attempt_small(shape: Any, u: Any, v: Any) -> Any:
    """Algorithm GS: a draw, or -1 where it was rejected."""
    bound = 1.0 + shape * (1 / math.e)
    head = u * bound <= 1.0
    log_p = log(where(head, u * bound, shape / (bound * (1.0 - u))))
    draw = where(head, exp(log_p / shape), log_p)
    return where(log(v) <= where(head, 0.0 - draw, (shape - 1.0) * log(log_p)), draw, -1.0)


@inline
def _attempt_large(shape: Any, u: Any, v: Any) -> Any:
    """Algorithm GB: a draw, or -1 where it was rejected."""
    step = log(u / (1.0 - u)) / sqrt(2.0 * shape - 1.0)
    growth = exp(step)
    remainder = where(step * step < 0.12, exp_remainder(step), growth - 1.0 - step)
    return where(log(4.0 * u * (1.0 - u) * v) + shape * remainder <= 0.0, shape * growth, -1.0)


@inline
def _settle(small: bool, n: int, scratch: _Scratch, key: Any, out: Any) -> None:
    """Retry the ``n`` listed draws until each is accepted."""
    places, rows, columns = pointer(scratch.places, 0), pointer(scratch.rows, 0), pointer(scratch.columns, 0)
    shapes, draws, vs = pointer(scratch.shapes, 0), pointer(scratch.us, 0), pointer(scratch.vs, 0)
    while n:
        store(shapes, n, floats(1.0))  # the last vector's spare lanes
        for i in range(0, n, LANES):
            u, v = uniforms(key, load(rows, i), load(columns, i))
            store(draws, i, u)
            store(vs, i, v)
        for i in range(0, n, LANES):
            shape, u, v = load(shapes, i), load(draws, i), load(vs, i)
            store(draws, i, _attempt_small(shape, u, v) if small else _attempt_large(shape, u, v))
        left = 0
        for i in range(n):
            out[places[i]] = draws[i]
            places[left], rows[left], shapes[left] = places[i], rows[i], shapes[i]
            columns[left] = columns[i] + NEXT_ATTEMPT
            left += draws[i] < 0
        n = left


@inline
def _list_marked(marks: Any, n_marks: int, scratch: _Scratch, tile: Any) -> int:
    places, shapes = pointer(scratch.places, 0), pointer(scratch.shapes, 0)
    listed_rows, columns = pointer(scratch.rows, 0), pointer(scratch.columns, 0)
    counts, prior, prior_step, rows, width, stream = tile
    reciprocal = (1 << 32) // width + 1  # exact for a tile's places, and quicker than dividing
    n = 0
    for block in range(0, n_marks, 4):  # 64 marks at a time: fewer mispredicted loop exits
        word: Any = 0
        for part in range(4):
            word |= np.int64(marks[block + part]) << (LANES * part)
        while word:
            place = block * LANES + lowest_bit(word)
            word &= word - 1
            row = (place * reciprocal) >> 32
            topic = place - row * width
            places[n], listed_rows[n], columns[n] = place, rows[row], stream + topic
            shapes[n] = np.float32(counts[place]) + prior[row * prior_step + topic]
            n += 1
    return n


@inline
def _propose(tile: Any, n_rows: int, key: Any, out: Any, shapes: Any, us: Any, vs: Any) -> None:
    """The first proposal of GS for a count of zero; ``us`` gets u times the bound."""
    counts, prior, prior_step, rows, width, stream = tile
    for row in range(n_rows):
        for topic in range(0, width, LANES):
            place, shape = row * width + topic, load(prior, row * prior_step + topic)
            prefetch(counts, place)
            prefetch(out, place)
            u, v = uniforms(key, rows[row], lane_numbers() + (stream + topic))
            store(shapes, place, shape)
            store(us, place, u * (1.0 + shape * (1 / math.e)))
            store(vs, place, v)
    for place in range(0, n_rows * width, LANES):
        store(out, place, log(load(us, place)) * (1.0 / load(shapes, place)))
    for place in range(0, n_rows * width, LANES):
        store(out, place, exp(load(out, place)))


@inline
def _draw_tile(tile: Any, n_rows: int, key: Any, out: Any, scratch: _Scratch) -> None:
    counts, _, _, _, width, _ = tile
    small_marks, large_marks = pointer(scratch.small_marks, 0), pointer(scratch.large_marks, 0)
    shapes, us, vs = pointer(scratch.shapes, 0), pointer(scratch.us, 0), pointer(scratch.vs, 0)
    n_marks = n_rows * width // LANES
    _propose(tile, n_rows, key, out, shapes, us, vs)
    for mark in range(n_marks):
        place = mark * LANES
        shape, draw = load(shapes, place), load(out, place)
        # GS would accept these: (2 - x) / (2 + x) is a close lower bound on exp(-x).
        sure = (load(us, place) <= 1.0) & (load(vs, place) * (2.0 + draw) <= 2.0 - draw)
        large = bits(floats(load(counts, place)) + shape >= 1.0)
        store(out, place, where(shape > 0.0, draw, 0.0))
        large_marks[mark], small_marks[mark] = large, bits(shape > 0.0) & ~(bits(sure) | large)
    for spare in range(n_marks, n_marks + 4):
        small_marks[spare] = large_marks[spare] = 0
    for small in range(2):
        n = _list_marked(small_marks if small else large_marks, n_marks, scratch, tile)
        _settle(small == 1, n, scratch, key, out)


@kernel
def _draw(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    counts: Any,  # (C, R, W), which with `prior` are the shapes
    prior: Any,
    rows: Any,  # (R,) these three choose the random numbers
    keys: Any,
    stream: int,
    tile_rows: int,  # that are drawn together
    out: Any,  # (C, R, W) is filled with the draws
    totals: Any,  # (C, parts, W) and this with their sums
) -> None:
    _, n_rows, width = counts.shape
    prior_step = width if prior.shape[1] > 1 else 0  # from one row's prior to the next one's
    for item in claims(counter):
        chain, part = divmod(item, totals.shape[1])
        first = part * tile_rows * _TILES_PER_ITEM
        total = pointer(totals, item * width)
        for start in range(first, min(first + tile_rows * _TILES_PER_ITEM, n_rows), tile_rows):
            n, offset = min(tile_rows, n_rows - start), (chain * n_rows + start) * width
            first_prior = pointer(prior, chain * prior.shape[1] * width + start * prior_step)
            tile = pointer(counts, offset), first_prior, prior_step, pointer(rows, start), width, stream
            drawn = pointer(out, offset)
            _draw_tile(tile, n, pointer(keys, 2 * chain), drawn, scratch)
            for topic in range(0, width, LANES):
                column_sum = floats(0.0)
                for row in range(n):
                    column_sum = column_sum + load(drawn, row * width + topic)
                store(total, topic, load(total, topic) + column_sum)


def draw_gamma(
    workers: Workers, counts: Tensor, prior: Tensor, rows: Tensor, keys: Tensor, stream: int, out: Tensor
) -> np.ndarray:
    """Fill ``out`` (C, R, W) with Gamma(counts + prior) draws and return its column sums."""
    n_chains, n_rows, width = counts.shape
    tile_rows = max(_TILE // width, 1)
    n_parts = -(-n_rows // (tile_rows * _TILES_PER_ITEM))
    totals = np.zeros((n_chains, n_parts, width), np.float32)
    real, whole = float_room(tile_rows * width + LANES), int_room(tile_rows * width + LANES)
    scratch = _Scratch(
        shapes=real,
        us=real,
        vs=real,
        small_marks=whole,
        large_marks=whole,
        places=whole,
        rows=whole,
        columns=whole,
    )
    workers.run(
        _draw,
        n_chains * n_parts,
        scratch=scratch,
        counts=counts,
        prior=prior,
        rows=rows,
        keys=keys,
        stream=stream,
        tile_rows=tile_rows,
        out=out,
        totals=totals,
    )
    return totals.sum(axis=1, dtype=np.float64)


def draw_topics(workers: Workers, counts: Tensor, prior: Tensor, keys: Tensor, out: Topics) -> None:
    words = torch.from_numpy(np.arange(counts.shape[1], dtype=np.int32))
    totals = draw_gamma(workers, counts, prior[:, None], words, keys, TOPICS, out.weights)
    real_topic = prior.numpy() > 0
    out.scale.numpy()[:] = real_topic / np.maximum(totals, _SMALLEST_SAFE_TOTAL)
    # An empty topic over a tiny vocabulary can underflow whole. Make the same draws in log space.
    underflowed = ((totals < _SMALLEST_SAFE_TOTAL) & real_topic).any(axis=1)
    if underflowed.any():
        chains = torch.from_numpy(underflowed)
        redone = Topics(out.weights[chains], out.scale[chains])
        reference.draw_topics(counts[chains], prior[chains], keys[chains], redone)
        out.weights[chains], out.scale[chains] = redone


def draw_proportions(workers: Workers, counts: Tensor, alpha: Tensor, docs: Tensor, keys: Tensor) -> Tensor:
    out = torch.empty(counts.shape, dtype=torch.float32)
    draw_gamma(workers, counts, alpha, docs, keys, PROPORTIONS, out)
    return out
