"""Statistics of the documents' counts on the GPU, from their tallies."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count import FIXED_POINT, SMALLEST_PRIOR
from torchtopics.core.ops.count.triton_tally import own_spans, tally, unpacked
from torchtopics.core.ops.tiles import grid, span_tile
from torchtopics.core.ops.triton_jit import kernel

_FIXED_POINT, _SMALLEST_PRIOR = tl.constexpr(FIXED_POINT), tl.constexpr(SMALLEST_PRIOR)
_MOST_COPIES, _COPIES_ROOM = 256, 2**19  # of the sums, so that atomics seldom meet; their elements in all
_PAIR_LANES, _PAIR_ROWS = 8, 4
_SHIFT = tl.constexpr(6)  # from there on, three terms of Stirling's series are right to 1e-9


@kernel()
def add_pairs_kernel(
    spans: tl.tensor,  # (S, 4)
    pairs: tl.tensor,  # these two are their `Tally`
    n_pairs: tl.tensor,
    out: tl.tensor,  # (C, rows, W), of which each span adds to its own row
    n_items: int,
    n_chains: int,
    n_tokens: tl.int64,
    n_rows: int,
    width: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    item, chain, _doc, start, _length, row = own_spans(spans, n_items, n_chains, ROWS)
    n_held = tl.load(n_pairs + item, item < n_items, 0)
    first, most = 0, tl.max(n_held)
    while first < most:
        slot = first + tl.arange(0, LANES)[None, :]
        topic, count = unpacked(tl.load(pairs + chain * n_tokens + start + slot, slot < n_held, 0))
        tl.atomic_add(out + (chain * n_rows + row) * width + topic, count, slot < n_held, sem="relaxed")
        first += LANES


def _add_spans(spans: Tensor, z: Tensor, out: Tensor) -> Tensor:
    if n_items := len(spans) * len(z):
        tile = span_tile(n_items, z.is_cuda, _PAIR_LANES, _PAIR_ROWS)
        add_pairs_kernel[grid(n_items, tile)](
            spans=spans,
            **tally(spans, z)._asdict(),
            out=out,
            n_items=n_items,
            n_chains=len(z),
            n_tokens=z.shape[1],
            n_rows=out.shape[1],
            width=out.shape[2],
            **tile,
        )
    return out


def count_long(batch: Tokens, z: Tensor, width: int) -> Tensor:
    return _add_spans(batch.long_spans, z, z.new_zeros((len(z), len(batch.long), width), dtype=torch.int32))


def add_documents(batch: Tokens, z: Tensor, out: Tensor) -> None:
    _add_spans(batch.short_spans, z, out)
    if len(batch.long):
        out.index_add_(1, batch.long, count_long(batch, z, out.shape[2]).to(out.dtype))


def count_documents(batch: Tokens, z: Tensor, width: int) -> Tensor:
    add_documents(batch, z, out := z.new_zeros((len(z), batch.n_docs, width), dtype=torch.int32))
    return out


@triton.jit
def _log_gamma(x: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """lnΓ(x), less a constant, and its derivative ψ(x), in float64."""
    product, slope = x, tl.zeros_like(x) + 1.0  # x (x + 1) ... and its derivative
    for step in tl.static_range(1, _SHIFT):
        product, slope = product * (x + step), slope * (x + step) + product
    y = x + _SHIFT
    log_y, r = tl.log(y), 1.0 / y
    value = (y - 0.5) * log_y - y + r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260)))
    derivative = log_y - 0.5 * r - r * r * (1 / 12 - r * r * (1 / 120 - r * r * (1 / 252)))
    return value - tl.log(product), derivative - slope / product


@kernel()
def terms_kernel(
    spans: tl.tensor,  # (S, 4): whole documents
    pairs: tl.tensor,  # these two are their `Tally`
    n_pairs: tl.tensor,
    long: tl.tensor,  # (L,) the items after those are long documents,
    long_counts: tl.tensor,  # (C, L, W) which have a count for every topic
    priors: tl.tensor,  # (C, R, W)
    prior_rows: tl.tensor,  # (D,)
    terms: tl.tensor,  # (copies, 2, C, R, W) is added to
    n_items: int,  # S C
    n_long: int,
    n_chains: int,
    n_tokens: tl.int64,
    n_priors: int,
    n_copies: int,
    width: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """lnΓ(n_dk + α_k) - lnΓ(α_k), and α_k times its derivative. Each is rounded before it is added."""
    item, chain, doc, start, _length, _row = own_spans(spans, n_items, n_chains, ROWS)
    long_row = (item - n_items) // n_chains
    is_long = (item >= n_items) & (long_row < n_long)
    doc = tl.where(is_long, tl.load(long + long_row, is_long, 0), doc)
    n_held = tl.where(is_long, width, tl.load(n_pairs + item, item < n_items, 0))
    prior_start = (chain * n_priors + tl.load(prior_rows + doc)) * width
    table_size = tl.cast(n_chains, tl.int64) * n_priors * width
    sums = terms + doc % n_copies * 2 * table_size + prior_start
    first, most = 0, tl.max(n_held)
    while first < most:
        slot = first + tl.arange(0, LANES)[None, :]
        topic, count = unpacked(
            tl.load(pairs + chain * n_tokens + start + slot, (slot < n_held) & ~is_long, 0)
        )
        count += tl.load(
            long_counts + (chain * n_long + long_row) * width + slot, (slot < n_held) & is_long, 0
        )
        topic, is_held = tl.where(is_long, slot, topic), count > 0
        if tl.max(count) > 0:
            alpha = tl.maximum(tl.load(priors + prior_start + topic, is_held, 1.0), _SMALLEST_PRIOR)
            alpha = alpha.to(tl.float64)
            value, slope = _log_gamma(alpha + count)
            value_at_zero, slope_at_zero = _log_gamma(alpha)
            log_term = tl.floor((value - value_at_zero) * _FIXED_POINT + 0.5).to(tl.int64)
            slope_term = tl.floor(alpha * (slope - slope_at_zero) * _FIXED_POINT + 0.5).to(tl.int64)
            tl.atomic_add(sums + topic, log_term, is_held, sem="relaxed")
            tl.atomic_add(sums + table_size + topic, slope_term, is_held, sem="relaxed")
        first += LANES


def document_terms(batch: Tokens, z: Tensor, priors: Tensor) -> Tensor:
    (n_chains, n_priors, width), spans = priors.shape, batch.short_spans
    n_copies = min(max(_COPIES_ROOM // priors.numel(), 1), _MOST_COPIES)
    terms = z.new_zeros((n_copies, 2, *priors.shape), dtype=torch.int64)
    if n_rows := (len(spans) + len(batch.long)) * n_chains:
        tile = span_tile(n_rows, z.is_cuda, _PAIR_LANES, _PAIR_ROWS)
        terms_kernel[grid(n_rows, tile)](
            spans=spans,
            **tally(spans, z)._asdict(),
            long=batch.long,
            long_counts=count_long(batch, z, width),
            priors=priors,
            prior_rows=batch.prior_rows,
            terms=terms,
            n_items=len(spans) * n_chains,
            n_long=len(batch.long),
            n_chains=n_chains,
            n_tokens=z.shape[1],
            n_priors=n_priors,
            n_copies=n_copies,
            width=width,
            **tile,
        )
    return terms.sum(0)
