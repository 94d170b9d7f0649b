"""The steps of the Spherical Admixture Model. ``core/inference/spherical/sam_bound.py`` has the model."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from torchtopics.core.counts import Counts
from torchtopics.core.inference.products import gram
from torchtopics.core.inference.spherical import vmf
from torchtopics.core.inference.spherical.sam_bound import document_bound, prior_bound, topic_products
from torchtopics.core.inference.spherical.sam_documents import best_gamma
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.sam import Hyper
from torchtopics.functional.inputs import GivenCounts, Numbers, float_type, like_topics, parts_of
from torchtopics.functional.operators import Step, apply, register
from torchtopics.functional.products import Products, SparseProducts

_TINY = 1e-30  # keeps the root of an empty document's length differentiable


def _cosines(products: Products, values: Tensor, topics: Tensor, word_weights: Tensor) -> list[Tensor]:
    """Also says which documents are not empty."""
    weighted = values * products.of_words(word_weights)
    squares = products.row_sums(weighted.square())
    return [products.by_document(weighted, topics.T) * (squares + _TINY).rsqrt()[:, None], squares > 0]


def _empty(n_docs: int, topics: Tensor, *others: Tensor) -> list[Tensor]:
    return [topics.new_empty((n_docs, topics.shape[0])), topics.new_empty((n_docs,), dtype=torch.bool)]


register(
    "cosines",
    Step(inputs=("The counts", "The topics", "word_weights"), empty=_empty, definition=_cosines, signed=True),
)


def _unit_topics(topics: Tensor, word_weights: Numbers) -> tuple[Tensor, Tensor]:
    weights = like_topics("word_weights", word_weights, topics, topics.shape[1:])
    return normalize(topics.to(float_type(topics))), weights


def cosines(counts: GivenCounts, topics: Tensor, word_weights: Numbers = 1.0) -> tuple[Tensor, ...]:
    """Of each weighted document with each topic, (D, K); and which documents are not empty, (D,)."""
    return apply("cosines", parts_of(counts, topics), _unit_topics(topics, word_weights))


def _hyper(topics: Tensor, alpha: Numbers, kappa: Numbers, certainty: Numbers) -> Hyper:
    return Hyper(
        like_topics("alpha", alpha, topics, topics.shape[:1])[None],
        like_topics("kappa", kappa, topics, ())[None],
        like_topics("topic_certainty", certainty, topics, ())[None],
    )


def sam_bound(
    counts: GivenCounts,
    gamma: Tensor,
    topics: Tensor,
    alpha: Numbers = 1.0,
    kappa: Numbers = 1500.0,
    topic_certainty: Numbers = 0.95,
    *,
    word_weights: Numbers = 1.0,
) -> Tensor:
    """Each document's term of SAM's variational bound, (D,): κ ρ_d - KL(Dir(γ_d) ‖ Dir(α)).

    The counts' columns are scaled by ``word_weights``, and then the documents and the topics (K, V) to
    length 1. ``gamma`` (D, K) is positive. An empty document gets 0. The settings are those of ``SAM``.
    """
    (found, has_words), hyper = (
        cosines(counts, topics, word_weights),
        _hyper(topics, alpha, kappa, topic_certainty),
    )
    gamma = like_topics("gamma", gamma, topics, found.shape)
    products = topic_products(gram(normalize(topics.to(found.dtype)))[None], hyper.a)
    return document_bound(gamma[None], found[None], products, hyper)[0] * has_words


def sam_prior_bound(
    topics: Tensor, mean: Tensor, prior_mean: Tensor, topic_certainty: float = 0.95, kappa0: float = 10.0
) -> Tensor:
    """The rest of the bound, which ties the topics (K, V) to their ``mean`` (V,), and that to its prior's."""
    n_words, units = topics.shape[1], [normalize(each, dim=-1)[None] for each in (topics, mean, prior_mean)]
    a0 = vmf.mean_length(n_words, kappa0)
    topic_weight = vmf.concentration(n_words, topic_certainty) * topic_certainty
    return prior_bound(units[0], a0 * units[1][:, None], units[1], units[2], topic_weight, kappa0 * a0)[0].to(
        topics.dtype
    )


def _best_log_gamma(
    ops: Ops, counts: Counts, topics: Tensor, word_weights: Tensor, alpha: Tensor, kappa: Tensor, a: Tensor
) -> list[Tensor]:
    found, has_words = _cosines(
        SparseProducts(counts, topics.shape[1], False), counts.values, topics, word_weights
    )
    hyper = Hyper(alpha.clone(), kappa.clone(), a.clone())  # autograd refuses tensors made in inference mode
    return [
        best_gamma(ops, found[None], topic_products(gram(topics)[None], hyper.a), hyper)[0].log(),
        has_words,
    ]


def _response(
    products: Products,
    values: Tensor,
    topics: Tensor,
    word_weights: Tensor,
    alpha: Tensor,
    kappa: Tensor,
    a: Tensor,
    log_gamma: Tensor,
    has_words: Tensor,
) -> list[Tensor]:
    """Zeros whose gradient is that of the best ln γ, by the implicit function theorem."""
    found = _cosines(products, values, topics, word_weights)[0].double()[None]
    hyper, best = Hyper(alpha.double(), kappa.double(), a.double()), log_gamma.detach().double()[None]
    between = topic_products(gram(topics.double())[None], hyper.a)
    slope_at = torch.func.grad(lambda point: document_bound(point.exp(), found, between, hyper).sum())
    slope, pull_back = torch.func.vjp(slope_at, best)[:2]
    with torch.no_grad():
        axes = torch.eye(len(topics), dtype=best.dtype, device=best.device)
        curvature = torch.stack([pull_back(axis.expand_as(best))[0] for axis in axes], dim=-2)
    return [-torch.linalg.solve(curvature, (slope - slope.detach())[..., None])[0, ..., 0].to(topics.dtype)]


register(
    "sam_fold_in",
    Step(
        inputs=("The counts", "The topics", "word_weights", "alpha", "kappa", "topic_certainty"),
        empty=_empty,
        kernel=_best_log_gamma,
        definition=_response,
        signed=True,
        implicit=True,
    ),
)


def sam_fold_in(
    counts: GivenCounts,
    topics: Tensor,
    alpha: Numbers = 1.0,
    kappa: Numbers = 1500.0,
    topic_certainty: Numbers = 0.95,
    *,
    word_weights: Numbers = 1.0,
) -> Tensor:
    """The proportions (D, K) at which ``sam_bound`` is highest.

    The gradients are those of that maximum, and not of the steps that reach it.
    """
    parts, hyper = parts_of(counts, topics), _hyper(topics, alpha, kappa, topic_certainty)
    log_gamma, has_words = apply("sam_fold_in", parts, (*_unit_topics(topics, word_weights), *hyper))
    return torch.where(has_words[:, None], log_gamma.softmax(1), hyper.alpha / hyper.alpha.sum())
