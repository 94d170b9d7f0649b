"""The methods of SAM and movMF, whose documents and topics are unit vectors.

The topics are directions among weighted words, or else among embeddings, and then described by words.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from torchtopics import checks
from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Algorithm, Footprint, Recipe, table_bytes
from torchtopics.core.inference.consensus.directions import DirectionVoters, affordable
from torchtopics.core.inference.embedded import described
from torchtopics.core.inference.embedded.vectors import centre_of, centred
from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.inference.products import gram, project
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.spherical import movmf, sam
from torchtopics.core.inference.spherical.sam_bound import topic_products
from torchtopics.core.inference.spherical.sam_documents import infer
from torchtopics.core.inference.spherical.sphere import by_word, present, unit_rows
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.sam import Hyper
from torchtopics.core.tables import Chain
from torchtopics.functional.modules import MixturePosterior, SphericalProportions
from torchtopics.methods.base import Method, Plan

_SAM_STARTS = 32
_MOVMF_STARTS = 12
_MOVMF_FULLY_VOTED = 100  # topics; beyond them, a member's time grows faster than a single start's

Build = Callable[[Shard[Entries], Ops, Start], Algorithm]
# From a batch of unit rows and their cosines with the topics, (1, D, K), to a row for each.
Finish = Callable[[Entries, Tensor], Tensor]


def directions_name(chain: Chain) -> str:
    return "directions_" if "directions_" in chain else "components_"


def _on_device(chain: Chain, ops: Ops, *names: str) -> list[Tensor]:
    """The topics' directions and these attributes, as those of a fit with one chain."""
    return [chain.tensor(name).to(ops.device)[None] for name in (directions_name(chain), *names)]


def projector(chain: Chain, ops: Ops, finish: Finish = lambda batch, cosines: cosines) -> BlockFunction:
    word_topic = by_word(*_on_device(chain, ops))

    def apply(block: sp.csr_matrix, embeddings: np.ndarray | None = None) -> Tensor:
        if embeddings is None:
            rows = unit_rows(block, chain["word_weights_"])
        else:
            rows = sp.csr_matrix(centred(embeddings, chain["embedding_mean_"]))
        batch = ops.entries(rows, index_words=False)
        return finish(batch, project(batch, word_topic))

    return apply


@dataclass(frozen=True, kw_only=True)
class _Spherical(Method):
    weighting: str | None

    def _algorithm(self, plan: Plan, rows: CountMatrix, weights: np.ndarray) -> Build:
        """For these rows, with their columns scaled by ``weights``."""
        raise NotImplementedError

    def _on_rows(self, plan: Plan, rows: CountMatrix, weights: np.ndarray) -> Recipe:
        row = table_bytes(plan.n_chains, plan.n_topics)
        fixed = (
            10 * row * (len(weights) + plan.n_topics)
        )  # the topics and their products, as a step copies them
        usable = np.flatnonzero(rows.has_words)
        return Recipe(
            self._algorithm(plan, rows, weights),
            Footprint(fixed=fixed, per_element=16, per_document=3 * row, result_per_document=row),
            lambda ops, part, first: ops.entries(unit_rows(part, weights), first),
            voters=partial(DirectionVoters, rows, usable, lambda some: unit_rows(rows.counts[some], weights)),
        )

    def recipe(self, plan: Plan) -> Recipe:
        corpus, weights = plan.corpus, np.ones(plan.corpus.shape[1])
        if self.weighting == "tfidf":  # scikit-learn's smoothed idf
            weights += np.log((1 + len(corpus)) / (1 + corpus.document_frequencies))
        if plan.features is None:
            return self._on_rows(plan, corpus, weights)
        mean = centre_of(plan.features, plan.earlier)
        vectors = CountMatrix(sp.csr_matrix(centred(plan.features, mean)))
        return described.recipe(
            self._on_rows(plan, vectors, np.ones(len(mean))), vectors, corpus, weights, mean
        )


@dataclass(frozen=True, kw_only=True)
class VariationalEM(_Spherical):
    """SAM's."""

    alpha: Any
    kappa: float
    topic_certainty: float
    kappa0: float
    positive: bool
    learn: Any

    kernels = ("numba", "triton")
    objective_label = "bound"

    def usual_starts(self, plan: Plan) -> int:
        return affordable(plan.corpus, plan.n_topics, _SAM_STARTS)

    def _algorithm(self, plan: Plan, rows: CountMatrix, weights: np.ndarray) -> Build:
        alpha = checks.alpha_table(self.alpha, plan.n_chains, plan.n_topics)
        settings = sam.Settings(
            alpha, self.kappa, self.topic_certainty, self.kappa0, self.positive, tuple(self.learn), weights
        )
        return lambda docs, ops, start: sam.VariationalEM(docs, ops, settings, start)

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        topics, alpha, kappa, a = _on_device(chain, ops, "alpha_", "kappa_", "topic_certainty_")
        hyper, products = Hyper(alpha, kappa, a), topic_products(gram(topics), a)
        return projector(
            chain, ops, lambda batch, cosines: infer(ops, cosines, products, hyper, present(batch))
        )

    def module(self, chain: Chain, topics: Tensor) -> SphericalProportions:
        buffers = {name: chain.tensor(f"{name}_") for name in ("word_weights", "alpha", "kappa")}
        return SphericalProportions(topics, **buffers, certainty=chain.tensor("topic_certainty_"))


class MixtureEM(_Spherical):
    """movMF's."""

    def usual_starts(self, plan: Plan) -> int:
        return affordable(
            plan.corpus, plan.n_topics, _MOVMF_STARTS * min(_MOVMF_FULLY_VOTED / plan.n_topics, 1)
        )

    def _algorithm(self, plan: Plan, rows: CountMatrix, weights: np.ndarray) -> Build:
        one_kappa = plan.features is not None
        return lambda docs, ops, start: movmf.MixtureEM(docs, start, weights, rows.counts, one_kappa)

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        state = movmf.State(*_on_device(chain, ops, "kappa_", "weights_"))
        return projector(chain, ops, lambda batch, cosines: movmf.expect(batch, cosines, state)[0])

    def module(self, chain: Chain, topics: Tensor) -> MixturePosterior:
        return MixturePosterior(
            topics, **{name: chain.tensor(f"{name}_") for name in ("word_weights", "kappa", "weights")}
        )
