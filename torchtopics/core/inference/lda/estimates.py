"""LDA's fitted attributes from counts, which may be a sample, a mean of samples, or expectations."""

import torch
from torch import Tensor

from torchtopics.core.inference.seeds import SeedCounts
from torchtopics.core.ops.transfers import new_table


def by_topic(word_topic: Tensor, n_topics: int, dtype: torch.dtype) -> Tensor:
    """A copy of (C, V, W) as (C, K, V). A block at a time, the transpose stays in the cache."""
    n_chains, n_words, _ = word_topic.shape
    out = new_table((n_chains, n_topics, n_words), dtype, word_topic.device)
    step = max(2**17 // n_topics, 256) if word_topic.is_cpu else n_words
    for target, source in zip(out.split(step, 2), word_topic[..., :n_topics].split(step, 1), strict=True):
        target.copy_(source.mT)
    return out


def own_counts(
    word_topic: Tensor, n_topics: int, seeds: SeedCounts, n_samples: int = 1, dtype: torch.dtype | None = None
) -> Tensor:
    """(C, K, V): what the documents gave, without the seeds' prior counts in each of the samples."""
    counts = by_topic(word_topic, n_topics, dtype or word_topic.dtype)
    if not len(seeds.counts):
        return counts
    places = slice(None), seeds.topics, seeds.words
    counts[places] = (counts[places] - n_samples * seeds.counts.to(counts.dtype)).clamp_(min=0)
    return counts


def topics(word_topic: Tensor, n_topics: int, seeds: SeedCounts, beta: Tensor, n_samples: int = 1) -> Tensor:
    """Equation 6 of Lu, Mei and Zhai (2011), as (C, K, V): φ_kw = (n_kw + β) / (n_k + Vβ)."""
    counts, prior = (
        own_counts(word_topic, n_topics, seeds, n_samples, torch.float32),
        n_samples * beta[:, None, None],
    )
    # NumPy's sums do not depend on the number of threads.
    sizes = torch.from_numpy(counts.numpy().sum(axis=2)) if counts.is_cpu else counts.sum(2)
    return counts.add_(prior).div_(sizes[..., None] + prior * counts.shape[2])


def proportions(doc_topic: Tensor, alpha: Tensor, rows: Tensor, n_samples: int = 1) -> Tensor:
    """Equation 7, with each document's row of ``alpha`` (C, R, K): θ_dk = (n_dk + α_dk) / (n_d + Σα)."""
    smoothed = new_table((*doc_topic.shape[:2], alpha.shape[2]), alpha.dtype, alpha.device)
    torch.index_select(n_samples * alpha, 1, rows.to(alpha.device), out=smoothed)
    smoothed += doc_topic[..., : alpha.shape[2]]
    return smoothed.div_(smoothed.sum(2, keepdim=True))
