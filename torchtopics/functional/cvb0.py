"""The steps of LDA's collapsed variational inference of order zero. ``core/ops/cvb0`` has the equations."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchtopics import checks
from torchtopics.core.counts import Counts
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cvb0 import DocumentCounts, Frozen
from torchtopics.core.ops.cvb0.reference import alive, entry_weights, over_relaxed
from torchtopics.errors import InputError
from torchtopics.functional.em import expected_counts
from torchtopics.functional.inputs import GivenCounts, Numbers, float_type, like_topics, n_documents, parts_of
from torchtopics.functional.operators import Step, apply, register
from torchtopics.functional.products import SparseProducts


class Expectations(NamedTuple):
    """CVB0's state. Of its responsibilities, each non-zero count remembers the largest."""

    doc_topic_counts: Tensor  # (D, K)
    topic_word_counts: Tensor  # (K, V)
    likeliest: Tensor  # (E,) int16: the topic of that responsibility
    share: Tensor  # (E,) and its value


def _scale(topic_word: Tensor, beta: Tensor) -> Tensor:
    return 1 / (topic_word.sum(1) + topic_word.shape[1] * beta)


def _require_state_of(values: Tensor, likeliest: Tensor, share: Tensor, n_topics: int) -> None:
    if not values.shape == likeliest.shape == share.shape or (likeliest >= n_topics).any():
        raise InputError("The state is of other counts or topics. Make it with cvb0_start.")


def _pass(
    products: SparseProducts,
    values: Tensor,
    topic_word: Tensor,
    doc_topic: Tensor,
    likeliest: Tensor,
    share: Tensor,
    alpha: Tensor,
    beta: Tensor,
    relaxation: float,
) -> list[Tensor]:
    _require_state_of(values, likeliest, share, len(topic_word))
    frozen, old = (
        Frozen(topic_word.T[None], beta[None], _scale(topic_word, beta)[None]),
        alive(doc_topic[None]),
    )
    weights = entry_weights(
        frozen, products.words, old[:, products.docs], alpha, likeliest[None], share[None]
    )
    gamma = weights / weights.sum(2, keepdim=True)
    expected, largest = gamma * values[:, None], gamma[0].max(1)
    by_document = over_relaxed(
        torch.zeros_like(old).index_add(1, products.docs, expected), old, alpha, relaxation
    )
    by_word = torch.zeros_like(frozen.counts).index_add(1, products.words, expected)
    return [
        by_document[0],
        over_relaxed(by_word, frozen.counts, beta, relaxation)[0].T,
        largest.indices,
        largest.values,
    ]


def _fused_pass(
    ops: Ops,
    counts: Counts,
    topic_word: Tensor,
    doc_topic: Tensor,
    likeliest: Tensor,
    share: Tensor,
    alpha: Tensor,
    beta: Tensor,
    relaxation: float,
) -> list[Tensor]:
    n_topics, n_words = topic_word.shape
    _require_state_of(counts.values, likeliest, share, n_topics)
    frozen = Frozen(ops.pad(topic_word.T[None]), beta[None], ops.pad(_scale(topic_word, beta)[None]))
    docs = DocumentCounts(
        ops.pad(doc_topic[None]), likeliest.to(torch.int16, copy=True)[None], share.clone()[None]
    )
    batch, by_word = Entries.from_counts(counts, n_words, 0, True, ops.device), ops.zeros(frozen.counts.shape)
    ops.cvb0_pass(batch, docs, frozen, ops.pad(alpha[None, None]), relaxation, by_word, True)
    ops.relax_words(by_word, frozen, relaxation)
    return [docs.counts[0, :, :n_topics], by_word[0, :, :n_topics].T, docs.topic[0], docs.share[0]]


def _empty(n_docs: int, topic_word: Tensor, doc_topic: Tensor, *others: Tensor) -> list[Tensor]:
    return [each.new_empty(each.shape) for each in (doc_topic, topic_word, *others[:2])]


register(
    "cvb0_pass",
    Step(
        inputs=("The counts", "topic_word_counts", "doc_topic_counts", "likeliest", "share", "alpha", "beta"),
        empty=_empty,
        kernel=_fused_pass,
        definition=_pass,
        by_entry=True,
    ),
)


def cvb0_start(counts: GivenCounts, topics: Tensor) -> Expectations:
    """A first state, in which each word is divided in proportion to its weights in ``topics`` (K, V)."""
    indptr, _, values = parts_of(counts, topics)
    by_document, by_word = expected_counts(counts, topics.new_ones(()), topics)
    share = torch.zeros_like(values[values != 0] if indptr is None else values, dtype=by_word.dtype)
    return Expectations(by_document, by_word, share.to(torch.int16), share)


def cvb0_pass(
    counts: GivenCounts, state: Expectations, alpha: Numbers, beta: Numbers, relaxation: float = 0.0
) -> Expectations:
    """One pass over the documents. ``alpha`` is a number or a (K,) tensor, and ``beta`` a number.

    With a ``relaxation`` below 1, each count moves further in the direction in which the pass moved it. The
    estimator takes 0.9, which converges in fewer passes. Gradients need a table of non-zero counts by topics.
    """
    doc_topic, topic_word, likeliest, share = state
    indptr, _, values = parts = parts_of(counts, topic_word)
    topic_word, n_topics = topic_word.to(float_type(topic_word)), topic_word.shape[0]
    inputs = (
        topic_word,
        like_topics("doc_topic_counts", doc_topic, topic_word, (n_documents(indptr, values), n_topics)),
        likeliest,
        share.to(topic_word.dtype),
        like_topics("alpha", alpha, topic_word, (n_topics,)),
        like_topics("beta", beta, topic_word, ()),
    )
    return Expectations(
        *apply("cvb0_pass", parts, inputs, (checks.number("relaxation", relaxation, 0, 0.99),))
    )
