"""Resampling on the GPU.

A row of a tile is one (document, chain) pair, so many chains of a small corpus fill the card as
one large corpus would. Documents come longest first, and their counts stay in registers.
"""

import triton
import triton.language as tl
from torch import Tensor

from torchtopics.ops.batch import Tokens
from torchtopics.ops.dirichlet import Topics
from torchtopics.ops.random import TOKENS
from torchtopics.ops.random.triton_kernel import uniforms
from torchtopics.ops.tiles import row_tile

_TOKENS = tl.constexpr(TOKENS)


@triton.jit
def choose(weights: tl.tensor, u: tl.tensor, k: tl.tensor) -> tl.tensor:
    """Invert each row's distribution; never an index of weight zero."""
    upto = tl.where(weights > 0.0, tl.cumsum(weights, 1), 0.0)
    total = tl.max(upto, 1)
    target = total * tl.minimum(u, 0.99999988079071045)
    return tl.where(total > 0.0, tl.min(tl.where(upto > target[:, None], k, 32767), 1), 0)


@triton.jit
def short_kernel(
    docs: tl.tensor,
    indptr: tl.tensor,
    words: tl.tensor,
    z: tl.tensor,
    phi: tl.tensor,
    scale: tl.tensor,
    priors: tl.tensor,
    prior_rows: tl.tensor,
    keys: tl.tensor,
    n_items: int,
    n_chains: int,
    n_tokens: int,
    n_words: int,
    n_priors: int,
    width: int,
    first_doc: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    inside, chain = item < n_items, item % n_chains
    doc = tl.load(docs + item // n_chains, inside, 0)
    start = tl.load(indptr + doc)
    length = tl.where(inside, tl.load(indptr + doc + 1) - start, 0).to(tl.int32)
    k = tl.arange(0, TOPICS)[None, :]
    real = k < width
    gain = tl.load(scale + chain[:, None] * width + k, real, 0.0)
    prior = tl.load(priors + (chain * n_priors + tl.load(prior_rows + doc))[:, None] * width + k, real, 0.0)
    key0, key1 = tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1)
    assigned, longest = z + chain * n_tokens + start, tl.max(length, 0)

    counts = tl.zeros([ROWS, TOPICS], tl.float32)
    position = 0
    while position < longest:
        topic = tl.load(assigned + position, position < length, -1)
        counts += (k == topic[:, None]).to(tl.float32)
        position += 1

    position = 0
    word = tl.load(words + start, length > 0, 0)
    topic = tl.load(assigned, length > 0, -1)
    while position < longest:
        row = tl.load(phi + (chain * n_words + word)[:, None] * width + k, real, 0.0)
        counts -= (k == topic[:, None]).to(tl.float32)
        # The next token's loads overlap this one's draw.
        word = tl.load(words + start + position + 1, position + 1 < length, 0)
        topic = tl.load(assigned + position + 1, position + 1 < length, -1)
        u, _ = uniforms(key0, key1, doc + first_doc, tl.zeros_like(doc) + position + _TOKENS)
        drawn = choose(row * gain * (counts + prior), u, k)
        counts += (k == drawn[:, None]).to(tl.float32)
        tl.store(assigned + position, drawn.to(tl.int16), position < length)
        position += 1


@triton.jit
def long_kernel(
    docs: tl.tensor,
    tokens: tl.tensor,
    rows: tl.tensor,
    indptr: tl.tensor,
    words: tl.tensor,
    z: tl.tensor,
    phi: tl.tensor,
    theta: tl.tensor,
    keys: tl.tensor,
    n_items: int,
    n_chains: int,
    n_tokens: int,
    n_words: int,
    n_docs: int,
    width: int,
    first_doc: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    inside, chain = item < n_items, item % n_chains
    token, row = tl.load(tokens + item // n_chains, inside, 0), tl.load(rows + item // n_chains, inside, 0)
    doc, word = tl.load(docs + row), tl.load(words + token)
    k = tl.arange(0, TOPICS)[None, :]
    weights = tl.load(phi + (chain * n_words + word)[:, None] * width + k, k < width, 0.0)
    weights *= tl.load(theta + (chain * n_docs + row)[:, None] * width + k, k < width, 0.0)
    position = (token - tl.load(indptr + doc)).to(tl.int32)
    u, _ = uniforms(
        tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1), doc + first_doc, position + _TOKENS
    )
    tl.store(z + chain * n_tokens + token, choose(weights, u, k).to(tl.int16), inside)


def resample_short(batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor) -> None:
    n_chains, n_words, width = topics.weights.shape
    n_items = len(batch.short) * n_chains
    tile = row_tile(width, n_items, z.is_cuda)
    short_kernel[(triton.cdiv(n_items, tile["ROWS"]),)](
        batch.short,
        batch.indptr,
        batch.words,
        z,
        *topics,
        priors,
        batch.prior_rows,
        keys,
        n_items,
        n_chains,
        z.shape[1],
        n_words,
        priors.shape[1],
        width,
        batch.first_doc,
        **tile,
    )


def resample_long(batch: Tokens, z: Tensor, topics: Topics, theta: Tensor, keys: Tensor) -> None:
    n_chains, n_words, width = topics.weights.shape
    n_items = len(batch.long_tokens) * n_chains
    tile = row_tile(width, n_items, z.is_cuda, elements=1024)
    long_kernel[(triton.cdiv(n_items, tile["ROWS"]),)](
        batch.long,
        batch.long_tokens,
        batch.long_rows,
        batch.indptr,
        batch.words,
        z,
        topics.weights,
        theta * topics.scale[:, None],
        keys,
        n_items,
        n_chains,
        z.shape[1],
        n_words,
        len(batch.long),
        width,
        batch.first_doc,
        **tile,
    )
