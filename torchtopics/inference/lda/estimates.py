"""LDA's fitted attributes from counts, which may be a sample, a mean of samples, or expectations."""

import torch
from torch import Tensor

from torchtopics.inference.seeds import SeedCounts


def by_topic(word_topic: Tensor, n_topics: int) -> Tensor:
    """A copy of (C, V, W) as (C, K, V). A block at a time, the transpose stays in the cache."""
    n_chains, n_words, _ = word_topic.shape
    out = word_topic.new_empty((n_chains, n_topics, n_words))
    step = 256 if word_topic.is_cpu else n_words
    for target, source in zip(out.split(step, 2), word_topic[..., :n_topics].split(step, 1), strict=True):
        target.copy_(source.mT)
    return out


def own_counts(word_topic: Tensor, n_topics: int, seeds: SeedCounts, n_samples: int = 1) -> Tensor:
    """(C, K, V): what the documents gave, without the seeds' prior counts in each of the samples."""
    counts = by_topic(word_topic, n_topics)
    if not len(seeds.counts):
        return counts
    places = slice(None), seeds.topics, seeds.words
    counts[places] = (counts[places] - n_samples * seeds.counts.to(counts.dtype)).clamp_(min=0)
    return counts


def topics(word_topic: Tensor, n_topics: int, seeds: SeedCounts, beta: Tensor, n_samples: int = 1) -> Tensor:
    """Equation 6 of Lu, Mei and Zhai (2011), as (C, K, V): φ_kw = (n_kw + β) / (n_k + Vβ)."""
    counts, prior = (
        own_counts(word_topic, n_topics, seeds, n_samples).float(),
        n_samples * beta[:, None, None],
    )
    sizes = torch.cat([part.sum(2, keepdim=True, dtype=torch.float64) for part in counts.split(32, 1)], dim=1)
    return counts.add_(prior).div_((sizes + prior.double() * counts.shape[2]).float())


def proportions(doc_topic: Tensor, alpha: Tensor, rows: Tensor, n_samples: int = 1) -> Tensor:
    """Equation 7, with each document's row of ``alpha`` (C, R, K): θ_dk = (n_dk + α_dk) / (n_d + Σα)."""
    smoothed = (
        (n_samples * alpha).index_select(1, rows.to(alpha.device)).add_(doc_topic[..., : alpha.shape[2]])
    )
    return smoothed.div_(smoothed.sum(2, keepdim=True))
