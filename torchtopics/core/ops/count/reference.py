"""Counting as tensor ops."""

from functools import reduce

import torch
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count import FIXED_POINT, SMALLEST_PRIOR


def _add_pairs(out: Tensor, rows: Tensor, z: Tensor) -> Tensor:
    """out[c, rows[i], z[c, i]] += 1."""
    n_chains, _, width = out.shape
    step = max(2**24 // n_chains, 1)
    for some_rows, topics in zip(rows.split(step), z.split(step, 1), strict=True):
        index = some_rows.long() * width + topics
        out.view(n_chains, -1).scatter_add_(1, index, out.new_ones(()).expand(index.shape))
    return out


def count_words(batch: Tokens, z: Tensor, out: Tensor, first: bool) -> None:
    """Add the batch's word-topic counts to ``out`` (C, V, W), which the ``first`` batch clears."""
    _add_pairs(out.zero_() if first else out, batch.words, z)


def count_long(batch: Tokens, z: Tensor, width: int) -> Tensor:
    """Topic counts of the long documents, (C, L, W)."""
    out = z.new_zeros((len(z), len(batch.long), width), dtype=torch.int32)
    tokens, rows = batch.long_tokens()
    return _add_pairs(out, rows, z[:, tokens])


def count_documents(batch: Tokens, z: Tensor, width: int) -> Tensor:
    """Topic counts of every document, (C, D, W)."""
    out = z.new_zeros((len(z), batch.n_docs, width), dtype=torch.int32)
    return _add_pairs(out, batch.owners(), z)


def add_documents(batch: Tokens, z: Tensor, out: Tensor) -> None:
    """Add those counts to ``out``."""
    out += count_documents(batch, z, out.shape[2])


def document_terms(batch: Tokens, z: Tensor, priors: Tensor) -> Tensor:
    """What the likelihood and the update of α need of the documents: (2, C, R, W), in fixed point.

    They are the sums over each row's documents of lnΓ(n_dk + α_k) - lnΓ(α_k), and of α_k times its
    derivative. Each is a sum over tokens: the j-th of its topic in its document, counted from 0,
    gives ln(α_k + j) and α_k / (α_k + j).
    """
    width, docs = priors.shape[2], batch.owners()
    table = priors.flatten(1)
    out = z.new_zeros((2, *table.shape), dtype=torch.int64)
    step = max(2**22 // max(len(docs), 1), 1)
    for first in range(0, len(z), step):
        chains = slice(first, first + step)
        pairs = (docs * width + z[chains]).sort().values
        places = batch.prior_rows[docs].long() * width + pairs % width
        prior = table[chains].gather(1, places).double().clamp_(min=SMALLEST_PRIOR)
        shape = prior + (torch.arange(len(docs), device=z.device) - torch.searchsorted(pairs, pairs))
        for total, term in zip(out[:, chains], (shape.log(), prior / shape), strict=True):
            total.scatter_add_(1, places, (term * FIXED_POINT).round().long())
    return out.view(2, *priors.shape)


def word_terms(counts: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """Σ_kw lnΓ(n_kw + β) - lnΓ(β) for each chain, and the topic sizes (C, W)."""
    beta = beta.double()[:, None, None]
    parts = counts.split(max((2**20 if counts.is_cpu else 2**25) // counts[:, 0].numel(), 1), dim=1)
    if_unused = beta.lgamma()
    terms = reduce(torch.add, ((part + beta).lgamma_().sub_(if_unused).sum(1) for part in parts))
    return terms.sum(1), reduce(torch.add, (part.sum(1) for part in parts))
