"""The steps of LDA's partially collapsed Gibbs sampler."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchtopics.core.counts import Counts
from torchtopics.core.inference.folding import word_table
from torchtopics.core.inference.lda.gibbs import DROWNING_PRIOR
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.random.reference import make_keys
from torchtopics.errors import InputError
from torchtopics.functional.inputs import GivenCounts, Numbers, like_topics, parts_of
from torchtopics.functional.operators import Step, apply, register

_MOST_TOKENS = 2**30


class Sample(NamedTuple):
    """The sampler's state. It carries its own randomness, so a sweep is a pure function."""

    assignments: Tensor  # (N,) int16: each token's topic, in the order of the non-zero counts
    doc_topic_counts: Tensor  # (D, K) int32
    topic_word_counts: Tensor  # (K, V) int32
    key: Tensor  # (2,): the seed, and the number of sweeps so far


def _laid_out(ops: Ops, counts: Counts, n_words: int, key: Tensor) -> tuple[Tokens, Tensor]:
    """The tokens, and the key of this sweep's random numbers."""
    n_tokens = int(counts.values.sum(dtype=torch.float64))
    if n_tokens > _MOST_TOKENS or counts.values.frac().any():
        raise InputError(f"The sampler needs whole-number counts, of at most {_MOST_TOKENS:,} tokens a call.")
    seed, n_sweeps = key.tolist()
    keys = make_keys(seed << 64 | n_sweeps, 1, 1)[0]
    return ops.tokens_of(counts, n_words, corpus_tokens=n_tokens), keys.to(ops.device)


def _resampled(
    ops: Ops, batch: Tokens, z: Tensor, topics: Topics, alpha: Tensor, keys: Tensor
) -> list[Tensor]:
    n_topics, word_topic = len(alpha), ops.zeros(topics.weights.shape, torch.int32)
    ops.count_words(batch, z, word_topic, True)
    ops.sweep([(batch, z)], topics, ops.pad(alpha[None, None]), keys, word_topic)
    doc_topic = ops.count_documents(batch, z, word_topic.shape[2])
    return [z[0], doc_topic[0, :, :n_topics], word_topic[0, :, :n_topics].T]


def _start(ops: Ops, counts: Counts, topics: Tensor, key: Tensor) -> list[Tensor]:
    (batch, keys), ones = _laid_out(ops, counts, topics.shape[1], key), torch.ones_like(topics[:, 0])
    z, first = (
        ops.zeros((1, len(batch.words)), torch.int16),
        Topics(word_table(ops, topics), ops.pad(ones[None])),
    )
    return _resampled(ops, batch, z, first, DROWNING_PRIOR * ones, keys)


def _sweep(
    ops: Ops,
    counts: Counts,
    topic_word: Tensor,
    assignments: Tensor,
    alpha: Tensor,
    beta: Tensor,
    key: Tensor,
) -> list[Tensor]:
    (n_topics, n_words), (batch, keys) = topic_word.shape, _laid_out(ops, counts, topic_word.shape[1], key)
    if assignments.shape != batch.words.shape or (assignments >= n_topics).any():
        raise InputError(
            f"The sample must give each of the {len(batch.words):,} tokens one of {n_topics} topics."
        )
    if not ((alpha.sum() > 0) & (beta > 0).all()):
        raise InputError("alpha and beta must be positive.")
    topics = ops.empty_topics(1, n_words, n_topics)
    ops.draw_topics(ops.pad(topic_word.T[None], torch.int32), ops.pad(beta[None]), keys, topics)
    return _resampled(ops, batch, assignments.to(torch.int16, copy=True)[None], topics, alpha, keys)


def _empty(n_docs: int, table: Tensor, n_tokens: int | torch.SymInt) -> list[Tensor]:
    by_document = table.new_empty((n_docs, table.shape[0]), dtype=torch.int32)
    return [table.new_empty(n_tokens, dtype=torch.int16), by_document, by_document.new_empty(table.shape)]


def _empty_start(n_docs: int, topics: Tensor, key: Tensor) -> list[Tensor]:
    """The number of tokens is not known while the call is traced."""
    is_real = type(topics) is Tensor
    return _empty(n_docs, topics, 0 if is_real else torch.library.get_ctx().new_dynamic_size())


register("gibbs_start", Step(inputs=("The counts", "The topics", "seed"), empty=_empty_start, kernel=_start))
register(
    "gibbs_sweep",
    Step(
        inputs=("The counts", "topic_word_counts", "The assignments", "alpha", "beta", "The key"),
        empty=lambda n_docs, topic_word, assignments, *others: _empty(
            n_docs, topic_word, assignments.shape[0]
        ),
        kernel=_sweep,
    ),
)


def gibbs_start(counts: GivenCounts, topics: Tensor, seed: int) -> Sample:
    """A first sample, in which each token takes a topic in proportion to its weight in ``topics`` (K, V)."""
    parts = parts_of(counts, topics)
    if topics.shape[0] > torch.iinfo(torch.int16).max:
        raise InputError("The sampler takes at most 32,767 topics.")
    key = torch.tensor([seed, 0], device=topics.device)
    assignments, doc_topic, topic_word = apply("gibbs_start", parts, (topics.float(), key))
    return Sample(assignments, doc_topic, topic_word, key)


def gibbs_sweep(counts: GivenCounts, sample: Sample, alpha: Numbers, beta: Numbers) -> Sample:
    """Draw the topics from ``sample.topic_word_counts`` plus β, and then each token's topic given those.

    ``alpha`` and ``beta`` are each a number or a (K,) tensor. The chain's stationary distribution is LDA's
    exact posterior. Its results are integers, and so have no gradient.

    Examples
    --------
    >>> counts = torch.tensor([[9, 9, 0, 0], [0, 0, 9, 9]])
    >>> sample = gibbs_start(counts, torch.ones(2, 4), seed=0)
    >>> for _ in range(50):
    ...     sample = gibbs_sweep(counts, sample, alpha=0.01, beta=0.01)
    >>> sorted(sample.doc_topic_counts.tolist())
    [[0, 18], [18, 0]]
    """
    assignments, _, topic_word, key = sample
    parts, topic_word = parts_of(counts, topic_word), topic_word.int()
    alpha, beta = (
        like_topics(name, each, topic_word, topic_word.shape[:1])
        for name, each in (("alpha", alpha), ("beta", beta))
    )
    key = torch.stack([key[0], key[1] + 1])
    assignments, doc_topic, topic_word = apply(
        "gibbs_sweep", parts, (topic_word, assignments, alpha, beta, key)
    )
    return Sample(assignments, doc_topic, topic_word, key)
