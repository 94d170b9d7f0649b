"""Counting on the CPU. Threads own words or documents, so no addition is atomic."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count import FIXED_POINT, SMALLEST_PRIOR
from torchtopics.core.ops.cpu.simd import (
    LANES,
    bits,
    ints,
    kernel,
    load,
    lowest_bit,
    pointer,
    prefetch,
    store,
)
from torchtopics.core.ops.cpu.workers import Workers, aligned_zeros, claims, int_room

_ROWS_PER_ITEM = 256
_TABLE_ROOM = 2**21  # elements
_TOKENS_AN_ELEMENT = 8  # or else a table costs more than it saves
_TABULATED = 64  # counts below this look their logarithms up


class _Scratch(NamedTuple):
    counts: Any  # (W,) of the document in hand


@kernel
def _count_words(
    counter: Any,
    n_items: int,
    word_indptr: Any,  # these two are fields of `Tokens`
    by_word: Any,
    z: Any,  # (C, N) each token's topic
    out: Any,  # (C, V, W) is added to, or replaced by the `first` batch
    first: bool,
) -> None:
    n_chains, n_words, width = out.shape
    tokens, last = pointer(by_word, 0), len(by_word) - 1
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        assigned = pointer(z, chain * len(by_word))
        for word in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_words)):
            row = pointer(out, (chain * n_words + word) * width)
            if first:
                for k in range(0, width, LANES):
                    store(row, k, ints(0))
            for i in range(word_indptr[word], word_indptr[word + 1]):
                prefetch(assigned, tokens[min(i + 48, last)])
                row[assigned[tokens[i]]] += 1


@kernel
def _count_documents(
    counter: Any,
    n_items: int,
    docs: Any,  # those to count, whose tokens start at `indptr`
    indptr: Any,
    z: Any,  # (C, N)
    out: Any,  # (C, len(docs), W) is added to
) -> None:
    for item in claims(counter):
        chain, part = divmod(item, n_items // len(z))
        for i in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, len(docs))):
            for token in range(indptr[docs[i]], indptr[docs[i] + 1]):
                out[chain, i, z[chain, token]] += 1


@kernel
def _document_terms(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,  # these two are fields of `Tokens`
    prior_rows: Any,
    z: Any,  # (C, N)
    priors: Any,  # (C, R, W)
    table: Any,  # (C, R, W, J, 2): the two terms of a topic's first J tokens
    out: Any,  # (C, parts, R, W, 2) is added to
) -> None:
    _, n_parts, n_priors, width, _ = out.shape
    n_docs, n_tabulated, counts = len(indptr) - 1, table.shape[3], pointer(scratch.counts, 0)
    scratch.counts[:] = 0
    for item in claims(counter):
        chain, part = divmod(item, n_parts)
        assigned = pointer(z, chain * z.shape[1])
        for doc in range(part * n_docs // n_parts, (part + 1) * n_docs // n_parts):
            row = prior_rows[doc]
            sums = pointer(out, (item * n_priors + row) * width * 2)
            alpha = pointer(priors, (chain * n_priors + row) * width)
            terms = pointer(table, (chain * n_priors + row) * width * n_tabulated * 2)
            for token in range(indptr[doc], indptr[doc + 1]):
                k = assigned[token]
                if counts[k] < n_tabulated:
                    place = 2 * (k * n_tabulated + counts[k])
                    sums[2 * k] += terms[place]
                    sums[2 * k + 1] += terms[place + 1]
                else:
                    shape = alpha[k] + counts[k]
                    sums[2 * k] += round(math.log(shape) * FIXED_POINT)
                    sums[2 * k + 1] += round(alpha[k] / shape * FIXED_POINT)
                counts[k] += 1
            for token in range(indptr[doc], indptr[doc + 1]):
                counts[assigned[token]] = 0


@kernel
def _word_terms(
    counter: Any,
    n_items: int,
    counts: Any,  # (C, V, W)
    beta: Any,  # (C,)
    table: Any,  # lnΓ(n + β) of each chain, for small n
    terms: Any,  # (C, parts) is filled
    sizes: Any,  # (C, parts, W) is added to
) -> None:
    _, n_words, width = counts.shape
    for item in claims(counter):
        chain, part = divmod(item, terms.shape[1])
        total = 0.0
        for word in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_words)):
            row = pointer(counts, (chain * n_words + word) * width)
            for block in range(0, width, LANES):
                used = bits(load(row, block) > 0)
                while used:
                    k = block + lowest_bit(used)
                    used &= used - 1
                    n = row[k]
                    log_gamma = table[chain, n] if n < _TABULATED else math.lgamma(n + beta[chain])
                    total += log_gamma - table[chain, 0]
                    sizes[chain, part, k] += n
        terms[chain, part] = total


def _n_parts(n_rows: int) -> int:
    return -(-n_rows // _ROWS_PER_ITEM)


def count_words(workers: Workers, batch: Tokens, z: Tensor, out: Tensor, first: bool) -> None:
    workers.run(
        _count_words,
        len(z) * _n_parts(out.shape[1]),
        word_indptr=batch.word_indptr,
        by_word=batch.by_word,
        z=z,
        out=out,
        first=first,
    )


def _count(workers: Workers, docs: Tensor, batch: Tokens, z: Tensor, width: int) -> Tensor:
    out = aligned_zeros((len(z), len(docs), width), torch.int32)
    workers.run(_count_documents, len(z) * _n_parts(len(docs)), docs=docs, indptr=batch.indptr, z=z, out=out)
    return out


def count_long(workers: Workers, batch: Tokens, z: Tensor, width: int) -> Tensor:
    return _count(workers, batch.long, batch, z, width)


def count_documents(workers: Workers, batch: Tokens, z: Tensor, width: int) -> Tensor:
    return _count(workers, torch.arange(batch.n_docs, dtype=torch.int32), batch, z, width)


def add_documents(workers: Workers, batch: Tokens, z: Tensor, out: Tensor) -> None:
    docs = np.arange(batch.n_docs, dtype=np.int32)
    workers.run(_count_documents, len(z) * _n_parts(len(docs)), docs=docs, indptr=batch.indptr, z=z, out=out)


def document_terms(workers: Workers, batch: Tokens, z: Tensor, priors: Tensor) -> Tensor:
    n_chains, n_priors, width = priors.shape
    prior = np.maximum(priors.numpy().astype(np.float64), SMALLEST_PRIOR)
    room = min(_TABLE_ROOM, len(batch.words) // _TOKENS_AN_ELEMENT)
    copies = room // (n_priors * width)  # of a chain's priors that are worth making
    shape = prior[..., None] + np.arange(min(_TABULATED, copies))
    table = np.stack([np.log(shape), prior[..., None] / shape], axis=-1) * FIXED_POINT
    n_parts = min(_n_parts(batch.n_docs), 8 * workers.n_threads, max(copies, 2))
    out = np.zeros((n_chains, n_parts, n_priors, width, 2), np.int64)
    workers.run(
        _document_terms,
        n_chains * n_parts,
        scratch=_Scratch(int_room(width)),
        indptr=batch.indptr,
        prior_rows=batch.prior_rows,
        z=z,
        priors=prior,
        table=table.round().astype(np.int64),
        out=out,
    )
    return torch.from_numpy(out.sum(axis=1)).permute(3, 0, 1, 2).contiguous()


def word_terms(workers: Workers, counts: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    n_chains, n_words, width = counts.shape
    table = (beta.double()[:, None] + torch.arange(_TABULATED)).lgamma()
    terms = np.zeros((n_chains, _n_parts(n_words)))
    sizes = np.zeros((*terms.shape, width), np.int64)
    workers.run(
        _word_terms, terms.size, counts=counts, beta=beta.double(), table=table, terms=terms, sizes=sizes
    )
    return torch.from_numpy(terms.sum(axis=1)), torch.from_numpy(sizes.sum(axis=1))
