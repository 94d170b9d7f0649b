"""PLSA against a dense float64 computation."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.kernels.test_against_reference import awkward_counts
from tests.support import BACKENDS, CPU, GPU, is_interpreted, make_ops, planted
from torchtopics import LDA, PLSA
from torchtopics.core.inference.folding import document_pass
from torchtopics.core.ops.batch import LONG_ENTRIES


def dense_step(counts, theta, phi, background=0.0, power=1.0):
    """Equation 3 of Lu, Mei and Zhai, with every posterior written out."""
    common = background * counts.sum(0) / counts.sum()
    joint = (1 - background) * theta[:, :, None] * phi[None]
    log_likelihood = (counts * np.log(joint.sum(1) + common)).sum()
    expected = counts[:, None] * joint**power / ((joint**power).sum(1) + common**power)[:, None]
    by_doc, by_word = expected.sum(2) + 1e-20, expected.sum(0)
    return by_doc / by_doc.sum(1, keepdims=True), by_word / by_word.sum(1, keepdims=True), log_likelihood


@pytest.mark.parametrize(
    ("n_topics", "background", "power"), [(1, 0, 1), (17, 0, 1), (130, 0, 1), (3, 0.6, 1), (3, 0.3, 0.8)]
)
@pytest.mark.parametrize("where", BACKENDS)
def test_an_iteration_matches_the_dense_computation(where, n_topics, background, power):
    counts, seen = awkward_counts()[-8:, 1:], []
    settings = {
        "background": background,
        "tempering": power,
        "callbacks": [lambda progress: seen.append(progress.model())],
    }
    PLSA(n_topics, max_iter=2, tol=0, random_state=0, **settings, **where).fit(counts)
    before, after = seen
    theta, phi, log_likelihood = dense_step(
        counts.toarray(), before.doc_topic_.astype(float), before.components_.astype(float), background, power
    )
    assert after.doc_topic_ == pytest.approx(theta, abs=2e-6)
    assert after.components_ == pytest.approx(phi, abs=2e-6)
    assert after.history_[1] == pytest.approx(log_likelihood, rel=1e-6)


@pytest.mark.parametrize("where", BACKENDS)
def test_em_never_loses_likelihood(where):
    corpus = planted(8, 10).corpus if is_interpreted(where) else planted().corpus
    history = (
        PLSA(4, max_iter=12 if is_interpreted(where) else 80, tol=0, random_state=0, **where)
        .fit(corpus)
        .history_
    )
    assert np.diff(history).min() > -1e-6 * abs(history[-1])
    assert history[-1] > history[0]


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_folding_in_matches_dense_em_with_the_topics_fixed(where):
    counts = planted().corpus.counts
    model, unseen = (
        PLSA(4, fold_in_steps=50, random_state=0, **where).fit(counts[:250]),
        counts[250:].toarray(),
    )
    theta = np.full((50, 4), 0.25)
    for _ in range(50):
        theta, _, _ = dense_step(unseen, theta, model.components_.astype(float))
    assert model.transform(unseen) == pytest.approx(theta, abs=1e-4)


@pytest.mark.parametrize(("n_topics", "momentum"), [(3, 0.0), (20, 0.7), (130, 0.7), (600, 0.7)])
@pytest.mark.parametrize("where", BACKENDS)
def test_steps_on_short_and_long_documents_match_the_dense_computation(where, n_topics, momentum):
    ops, rng, n_words = make_ops(where, n_topics), np.random.default_rng(0), LONG_ENTRIES + 37
    counts = rng.poisson(np.array([0, 0.02, 9, 0.1])[:, None], (4, n_words))
    phi, alpha = rng.dirichlet(np.full(n_words, 0.3), n_topics) + 1e-9, rng.uniform(0.01, 0.2, n_topics)
    first = start = earlier = rng.dirichlet(np.ones(n_topics), 4)
    for _ in range(3):
        theta = start * ((counts / (start @ phi)) @ phi.T) + alpha
        theta /= theta.sum(1, keepdims=True)
        start, earlier = theta * (1 + momentum * ((theta / earlier).clip(0.2, 5) - 1)), theta
        start /= start.sum(1, keepdims=True)

    batch = ops.entries(sp.csr_matrix(counts))
    out = document_pass(ops, 1, 4, len(batch.words), ops.width(n_topics))
    doc_topic, word_topic, priors = (
        ops.pad(torch.tensor(each)[None]) for each in (first, phi.T, alpha[None])
    )
    ops.update_documents(
        batch, doc_topic, word_topic, ops.zeros((n_words,)), priors, n_topics, 3, out, momentum
    )
    assert batch.long.tolist() == [2]
    assert out.doc_topic[0, :, :n_topics].cpu().numpy() == pytest.approx(theta, rel=2e-4)


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_the_default_steps_come_near_the_limit_whatever_a_documents_batch(where):
    counts = planted(600, 300, 12, length=60).corpus.counts
    model, unseen = LDA(12, method="cvb0", random_state=0, **where).fit(counts[:400]), counts[400:]
    quick, perplexity = model.transform(unseen), model.perplexity(unseen)
    assert model.transform(unseen[7:9]) == pytest.approx(quick[7:9], abs=1e-6)
    limit, plain = (model.set_params(fold_in_steps=n).transform(unseen) for n in (500, 8))
    assert abs(quick - limit).sum(1).mean() < min(abs(plain - limit).sum(1).mean(), 0.02)
    assert perplexity == pytest.approx(model.set_params(fold_in_steps=50).perplexity(unseen), rel=0.01)
