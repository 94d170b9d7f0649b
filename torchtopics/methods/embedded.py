"""The method of ``EmbeddingTopics``: EM for a mixture of embeddings and words."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus.directions import DirectionVoters, affordable
from torchtopics.core.inference.embedded import mixture
from torchtopics.core.inference.embedded.vectors import centre_of, centred
from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.tables import Chain
from torchtopics.methods.base import Method, Plan

_USUAL_STARTS = 4, 8  # the fewest and the most; with few topics a single start is too quick to pay for more


def prior_weights(chain: Chain) -> np.ndarray:
    """How likely each topic is before a text is read."""
    return np.asarray(chain.get("prior_weights_", chain["weights_"]))


def _voters(
    corpus: CountMatrix, embeddings: np.ndarray, mean: np.ndarray, ops: Ops, start: Start
) -> DirectionVoters:
    return DirectionVoters(
        corpus, np.arange(len(corpus)), lambda rows: centred(embeddings[rows], mean), ops, start
    )


@dataclass(frozen=True, kw_only=True)
class EmbeddedEM(Method):
    kappa: float
    word_weight: float
    beta: float

    shortest_voted = 10

    def _settings(self, mean: np.ndarray) -> mixture.Settings:
        return mixture.Settings(self.kappa, self.word_weight, self.beta, mean)

    def usual_starts(self, plan: Plan) -> int:
        return affordable(plan.corpus, plan.n_topics, np.clip(plan.n_topics / 2, *_USUAL_STARTS))

    def recipe(self, plan: Plan) -> Recipe:
        assert plan.features is not None
        mean = centre_of(plan.features, plan.earlier)
        recipe = mixture.recipe(
            plan.corpus, plan.features, self._settings(mean), plan.n_chains, plan.n_topics
        )
        return replace(recipe, voters=partial(_voters, plan.corpus, plan.features, mean))

    def census_members(
        self, corpus: CountMatrix, features: np.ndarray | None, ops: Ops, start: Start
    ) -> DirectionVoters:
        assert features is not None
        return _voters(corpus, features, centre_of(features, {}), ops, start)

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        arrays = (
            chain["directions_"],
            np.ascontiguousarray(np.log(chain["components_"]).T),
            prior_weights(chain),
        )
        state = mixture.State(*(torch.tensor(each, device=ops.device)[None] for each in arrays))
        settings = self._settings(chain["embedding_mean_"])
        mean = torch.tensor(settings.mean, device=ops.device)

        def apply(block: sp.csr_matrix, embeddings: np.ndarray | None = None) -> Tensor:
            entries, cosines = ops.entries(block, index_words=False), mean.new_zeros(())
            if embeddings is not None:  # or else it goes by the words alone
                batch = mixture.Embedded.of(entries, embeddings, settings.mean).to(ops.device)
                cosines = mixture.cosines(batch, state.directions, mean)
            return mixture.log_joint(entries, cosines, state, settings).softmax(2)

        return apply
