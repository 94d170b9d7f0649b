"""The steps of EM: folding in, PLSA's iteration, and the log-likelihood."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtopics.core.counts import Counts
from torchtopics.core.inference.folding import NO_PRIOR, FixedTopics, Steps, one_step, steps_for, word_table
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import FLOOR
from torchtopics.core.ops.em.reference import moved_on
from torchtopics.functional.inputs import GivenCounts, Numbers, float_type, like_topics, n_documents, parts_of
from torchtopics.functional.operators import Step, apply, register
from torchtopics.functional.products import DenseProducts, Products


class _Recomputed(torch.autograd.Function):
    """A function that keeps only its inputs, like a checkpoint, but also under ``torch.func``."""

    @staticmethod
    def forward(function: Any, *inputs: Tensor) -> Any:
        return function(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.function = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *torch.func.vjp(ctx.function, *ctx.saved_tensors)[1](gradient)


def _by_word(topics: Tensor) -> Tensor:
    return topics.clamp(min=FLOOR).T.contiguous()


def _document_step(
    products: Products, values: Tensor, theta: Tensor, phi: Tensor, alpha: Tensor, offset: Tensor
) -> Tensor:
    """θ_dk ∝ θ_dk Σ_w φ_kw c(w, d) / (θ_d · φ_w + offset_w) + α_k"""
    ratios = values / (products.at_entries(theta, phi) + products.of_words(offset))
    expected = theta * products.by_document(ratios, phi) + alpha
    return (expected / expected.sum(1, keepdim=True)).clamp(min=FLOOR)


def _fold_in(
    products: Products,
    values: Tensor,
    topics: Tensor,
    alpha: Tensor,
    offset: Tensor,
    n_steps: float,
    momentum: float,
) -> list[Tensor]:
    step, phi = partial(_document_step, products), _by_word(topics)
    if isinstance(products, DenseProducts):  # or else each step would keep tables of documents by words
        step = partial(_Recomputed.apply, step)
    theta = earlier = topics.new_full((products.n_documents(values), len(topics)), 1 / len(topics))
    for number in range(int(n_steps)):
        if momentum and number:
            theta, earlier = moved_on(theta, earlier, momentum), theta
        theta = step(values, theta, phi, alpha, offset)
    return [theta]


def _fused_fold_in(
    ops: Ops, counts: Counts, topics: Tensor, alpha: Tensor, offset: Tensor, n_steps: float, momentum: float
) -> list[Tensor]:
    theta = FixedTopics(ops, topics, offset.contiguous()).proportions(
        counts, alpha, Steps(int(n_steps), momentum)
    )
    return [theta[0, :, : len(topics)]]


register(
    "fold_in",
    Step(
        inputs=("The counts", "The topics", "alpha", "offset"),
        empty=lambda n_docs, topics, *others: [topics.new_empty((n_docs, topics.shape[0]))],
        kernel=_fused_fold_in,
        definition=_fold_in,
    ),
)


def fold_in(
    counts: GivenCounts,
    topics: Tensor,
    alpha: Numbers = 0.0,
    n_steps: int | None = None,
    *,
    offset: Numbers = 0.0,
) -> Tensor:
    """Each document's topic proportions, (D, K), by EM with the topics fixed.

    Parameters
    ----------
    counts : (D, V) dense or sparse tensor, or (indptr, words, values)
    topics : (K, V) tensor
        Each row is a distribution over the words.
    alpha : a number, or a (K,) or (D, K) tensor
        The prior counts of the topics. PLSA has none.
    n_steps : int, optional
        So many plain steps are made. By default there are 8 with momentum, as in ``transform``.
    offset : (V,) tensor, optional
        It is added to each word's probability. A background p with the weight λ is p λ / (1 - λ).

    Examples
    --------
    >>> topics = torch.tensor([[0.5, 0.5, 0.0], [0.0, 0.0, 1.0]])
    >>> fold_in(torch.tensor([[2, 1, 1]]), topics).round(decimals=2).tolist()
    [[0.75, 0.25]]
    """
    indptr, _, values = parts = parts_of(counts, topics)
    (n_topics, n_words), steps = topics.shape, steps_for(n_steps)
    alpha = like_topics("alpha", alpha, topics, (n_topics,), (n_documents(indptr, values), n_topics))
    inputs = (
        topics.to(float_type(topics)),
        alpha + NO_PRIOR,
        like_topics("offset", offset, topics, (n_words,)),
    )
    return apply("fold_in", parts, inputs, (float(steps.number), steps.momentum))[0]


def _with_proportions(
    name: str, counts: GivenCounts, proportions: Tensor, topics: Tensor
) -> tuple[Tensor, ...]:
    indptr, _, values = parts = parts_of(counts, topics)
    theta = like_topics(
        "The proportions", proportions, topics, (n_documents(indptr, values), topics.shape[0])
    )
    return apply(name, parts, (topics.to(theta.dtype), theta))


def _log_likelihood(products: Products, values: Tensor, topics: Tensor, theta: Tensor) -> list[Tensor]:
    return [products.row_sums(values * products.at_entries(theta, _by_word(topics)).log())]


register(
    "log_likelihood",
    Step(
        inputs=("The counts", "The topics", "The proportions"),
        empty=lambda n_docs, topics, theta: [topics.new_empty((n_docs,))],
        kernel=lambda ops, counts, topics, theta: [FixedTopics(ops, topics).log_likelihoods(counts, theta)],
        definition=_log_likelihood,
    ),
)


def log_likelihood(counts: GivenCounts, proportions: Tensor, topics: Tensor) -> Tensor:
    """Σ_w c(w, d) ln Σ_k θ_dk φ_kw for each document, (D,). No φ counts as less than 10⁻¹²."""
    return _with_proportions("log_likelihood", counts, proportions, topics)[0]


class ExpectedCounts(NamedTuple):
    doc_topic_counts: Tensor  # (D, K)
    topic_word_counts: Tensor  # (K, V)


def _expected_counts(products: Products, values: Tensor, topics: Tensor, theta: Tensor) -> list[Tensor]:
    phi = _by_word(topics)
    ratios = values / products.at_entries(theta, phi)
    return [theta * products.by_document(ratios, phi), (phi * products.by_word(ratios, theta)).T]


def _fused_expected_counts(ops: Ops, counts: Counts, topics: Tensor, theta: Tensor) -> list[Tensor]:
    (n_topics, n_words), doc_topic, word_topic = topics.shape, ops.pad(theta[None]), word_table(ops, topics)
    batch, by_word = Entries.from_counts(counts, n_words, 0, True, ops.device), ops.zeros(word_topic.shape)
    out = one_step(ops, batch, doc_topic, word_topic, ops.zeros((n_words,)), n_topics)
    ops.accumulate_words(batch, out.ratio, doc_topic, word_topic, by_word, True)
    lengths = torch.segment_reduce(batch.values, "sum", offsets=batch.indptr, unsafe=True)
    return [out.doc_topic[0, :, :n_topics] * lengths[:, None], by_word[0, :, :n_topics].T]


register(
    "expected_counts",
    Step(
        inputs=("The counts", "The topics", "The proportions"),
        empty=lambda n_docs, topics, theta: [theta.new_empty(theta.shape), topics.new_empty(topics.shape)],
        kernel=_fused_expected_counts,
        definition=_expected_counts,
    ),
)


def expected_counts(counts: GivenCounts, proportions: Tensor, topics: Tensor) -> ExpectedCounts:
    """PLSA's E-step: how many tokens each topic gets of each document, and of each word.

    The second table adds up over batches of documents.
    """
    return ExpectedCounts(*_with_proportions("expected_counts", counts, proportions, topics))


def _normalised(counts: Tensor) -> Tensor:
    positive = counts.clamp(min=FLOOR)
    return positive / positive.sum(1, keepdim=True)


def em_step(
    counts: GivenCounts,
    proportions: Tensor,
    topics: Tensor,
    doc_prior: Numbers = 0.0,
    topic_prior: Numbers = 0.0,
) -> tuple[Tensor, Tensor]:
    """One iteration of PLSA, from proportions (D, K) and topics (K, V) to better ones.

    The two priors are added to the expected counts, by broadcasting, and what is then negative becomes zero.
    For a regulariser R, they are θ ∂R/∂θ and φ ∂R/∂φ (Vorontsov and Potapenko, 2015).
    """
    by_document, by_word = _with_proportions("expected_counts", counts, proportions, topics)
    return _normalised(by_document + doc_prior), _normalised(by_word + topic_prior)
