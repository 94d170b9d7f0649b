"""A prior for each document, from the estimator's recipe down to the kernels."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import CPU, GPU, TEXTS, matched_cosines, planted
from torchtopics import LDA, Corpus
from torchtopics.core.inference.lda import gibbs
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior, fixed_point
from torchtopics.methods.lda import Gibbs

ALPHAS = np.array([[1.0, 0.1, 0.1, 0.3], [0.1, 0.1, 1.0, 0.3]])


class ByGroup(LDA):
    def inference(self):
        return GroupSampler(**vars(super().inference()))


class GroupSampler(Gibbs):
    def recipe(self, plan):
        corpus = plan.corpus
        prior = DocumentPrior(np.full((1, 2, 4), 0.1), corpus.metadata["group"].to_numpy(), fixed_point)
        return gibbs.recipe(corpus, Settings(prior, beta=0.01), Schedule(self.max_iter, burn_in=30))


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_two_groups_learn_their_own_priors_in_any_batches(where):
    groups = [planted(400, alpha=alpha) for alpha in ALPHAS]
    empty = sp.csr_matrix((2, 60), dtype=int)  # an empty document shows its group's prior
    counts = sp.vstack([*(each.corpus.counts for each in groups), empty])
    corpus = Corpus(counts, metadata={"group": [0] * 400 + [1] * 400 + [0, 1]})
    model = ByGroup(4, max_iter=100, n_starts=1, random_state=1, **where).fit(corpus)
    cosines, order = matched_cosines(groups[0].topics, model.components_)
    assert cosines.min() > 0.98
    assert model.doc_topic_[-2:, order] == pytest.approx(ALPHAS / 1.5, abs=0.04)
    whole = model.doc_topic_
    assert (model.set_params(batch_size=9000).fit(corpus).doc_topic_ == whole).all()


@pytest.mark.parametrize("method", ["gibbs", "cvb0"])
def test_four_sentences_still_get_distinct_topics(method):
    models = [LDA(2, method=method, random_state=seed).fit(TEXTS[:4]) for seed in range(5)]
    assert np.mean([model.doc_topic_.max(axis=1) for model in models]) > 0.8
    assert np.mean([model.components_[0] @ model.components_[1] for model in models]) < 0.02
