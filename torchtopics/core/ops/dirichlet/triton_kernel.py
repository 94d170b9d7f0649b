"""Gamma draws on the GPU: the reference's attempts, repeated until a whole block is accepted."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.dirichlet import LOG_FLUSH
from torchtopics.core.ops.random import NEXT_ATTEMPT
from torchtopics.core.ops.random.triton_kernel import uniforms
from torchtopics.core.ops.tiles import flat_block, grid, launch_options, table_tile
from torchtopics.core.ops.triton_jit import kernel, own_parts

_NEXT_ATTEMPT, _LOG_FLUSH = tl.constexpr(NEXT_ATTEMPT), tl.constexpr(LOG_FLUSH)


@triton.jit
def _attempt(shape: tl.tensor, u: tl.tensor, v: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    bound = 1.0 + shape * 0.36787944117144233
    head = u * bound <= 1.0
    log_p = tl.log(tl.where(head, u * bound, shape / (bound * (1.0 - u))))
    log_small = tl.where(head, log_p / shape, tl.log(tl.maximum(log_p, 1e-30)))
    keep_small = tl.log(v) <= tl.where(head, -tl.exp(log_small), (shape - 1.0) * log_small)

    s = tl.log(u / (1.0 - u)) / tl.sqrt(tl.maximum(2.0 * shape - 1.0, 1.0))
    series = s * s * (1 / 2 + s * (1 / 6 + s * (1 / 24 + s * (1 / 120 + s * (1 / 720 + s / 5040)))))
    remainder = tl.where(s * s < 0.12, series, tl.exp(s) - 1.0 - s)
    keep_large = tl.log(4.0 * u * (1.0 - u) * v) + shape * remainder <= 0.0

    small = shape < 1.0
    return tl.where(small, log_small, tl.log(shape) + s), tl.where(small, keep_small, keep_large)


@kernel("counts", "prior", "out", "size", "width")
def log_gamma_kernel(
    counts: tl.tensor,  # (C, R, W)
    prior: tl.tensor,  # (C, 1 or R, W)
    rows: tl.tensor,  # (R,) the word or document that keys each row's draws
    keys: tl.tensor,  # (C, 2)
    out: tl.tensor,  # (C, R, W) is filled with ln Gamma(counts + prior) draws
    size: tl.int64,  # C R W
    n_rows: int,
    n_priors: int,
    width: int,
    first_column: int,  # of the random numbers' stream
    BLOCK: tl.constexpr,
) -> None:
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = place < size
    line = place // width
    topic, chain = place - line * width, line // n_rows
    prior_line = tl.where(n_priors == n_rows, line, chain)
    shape = tl.load(prior + prior_line * width + topic, inside, 0.0)
    shape += tl.load(counts + place, inside, 0).to(tl.float32)
    key0, key1 = tl.load(keys + 2 * chain, inside, 0), tl.load(keys + 2 * chain + 1, inside, 0)
    row = tl.load(rows + (line - chain * n_rows), inside, 0)
    column = topic.to(tl.int32) + first_column
    waiting = shape > 0.0
    shape = tl.where(waiting, shape, 1.0)
    draw = tl.full([BLOCK], float("-inf"), tl.float32)
    while tl.max(waiting.to(tl.int32), 0) > 0:
        u, v = uniforms(key0, key1, row, column)
        proposal, keep = _attempt(shape, u, v)
        draw = tl.where(waiting & keep, proposal, draw)
        waiting = waiting & (keep == 0)
        column += _NEXT_ATTEMPT
    tl.store(out + place, draw, inside)


def log_gamma(counts: Tensor, prior: Tensor, rows: Tensor, keys: Tensor, stream: int, out: Tensor) -> None:
    _, n_rows, width = counts.shape
    size, block = counts.numel(), flat_block(counts, 64)
    log_gamma_kernel[(triton.cdiv(size, block),)](
        counts=counts,
        prior=prior,
        rows=rows,
        keys=keys,
        out=out,
        size=size,
        n_rows=n_rows,
        n_priors=prior.shape[1],
        width=width,
        first_column=stream,
        BLOCK=block,
        **launch_options(),
    )


@kernel("logs", "largest", "sums", "width")
def exponentiate_kernel(
    logs: tl.tensor,  # (C, V, W) becomes exp(logs - largest)
    largest: tl.tensor,  # (C, W)
    sums: tl.tensor,  # (C, parts, W) is filled with each part's sums of those
    n_chains: int,
    n_parts: int,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item, chain, word = own_parts(n_chains, n_parts, ROWS)
    k = tl.arange(0, TOPICS)[None, :]
    own = (item < n_chains * n_parts) & (k < width)
    shift = tl.maximum(tl.load(largest + chain * width + k, own, 0.0), -1e38)  # padding has -∞
    done, total = 0, tl.zeros([ROWS, TOPICS], tl.float32)
    while done < n_words:
        place, inside = (chain * n_words + word + done) * width + k, own & (word + done < n_words)
        relative = tl.load(logs + place, inside, float("-inf")) - shift
        weights = tl.where(relative > _LOG_FLUSH, tl.exp(relative), 0.0)
        tl.store(logs + place, weights, inside)
        total += weights
        done += n_parts
    tl.store(sums + item * width + k, total, own)


def exponentiate(logs: Tensor) -> Tensor:
    (n_chains, n_words, width), (n_parts, tile) = logs.shape, table_tile(logs.shape, logs.is_cuda)
    sums = logs.new_empty((n_chains, n_parts, width))
    exponentiate_kernel[grid(n_chains * n_parts, tile)](
        logs=logs,
        largest=logs.amax(1),
        sums=sums,
        n_chains=n_chains,
        n_parts=n_parts,
        n_words=n_words,
        width=width,
        **tile,
    )
    return sums.sum(1, dtype=torch.float64)
