"""The CVB0 pass on each back end against a dense computation in float64."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.special import digamma

from tests.support import BACKENDS, make_ops
from torchtopics.core.ops.batch import LONG_ENTRIES, Entries
from torchtopics.core.ops.cvb0 import DocumentCounts, Frozen

# There is an empty document, a long one, and an unused word.
RATES = np.array([0, 0.2, 1, 3, 0.5, 40, 0.1])[:, None] * np.array([0, *[1] * 20, *[0] * LONG_ENTRIES])
RATES[5, 21:] = 9
COUNTS = sp.csr_matrix(np.random.default_rng(0).poisson(RATES))


def over_relaxed(new, old, prior, omega):
    relaxed = new * (1 + omega * (np.clip((new + prior) / (old + prior), 0.2, 5) - 1))
    return relaxed * new.sum(1, keepdims=True) / np.maximum(relaxed.sum(1, keepdims=True), 1e-300)


def dense_pass(doc_topic, topic, share, word_topic, beta, scale, alpha, omega):
    entries = COUNTS.tocoo()
    alive = np.where(doc_topic < np.minimum(0.3, doc_topic.max(1, keepdims=True) / 2), 0, doc_topic)
    own = np.eye(len(scale))[topic] * share[:, None]
    of_word = np.maximum(word_topic[entries.col] - own, 0) + beta
    weights = of_word * (np.maximum(alive[entries.row] - own, 0) + alpha[entries.row]) * scale
    gamma = weights / weights.sum(1, keepdims=True)
    by_doc, by_word = np.zeros_like(doc_topic), np.zeros_like(word_topic)
    np.add.at(by_doc, entries.row, entries.data[:, None] * gamma)
    np.add.at(by_word, entries.col, entries.data[:, None] * gamma)
    return over_relaxed(by_doc, alive, alpha, omega), gamma, by_word, entries.data @ np.log(weights.sum(1))


@pytest.mark.parametrize(
    ("n_topics", "n_priors", "smallest"),
    [(1, 1, 0.1), (17, 3, 0.1), (200, 1, 0.1), (200, 2, 0.1), (200, 1, 1e-6)],
)
@pytest.mark.parametrize("where", BACKENDS)
def test_a_pass_is_the_equation(where, n_topics, n_priors, smallest):
    ops, rng, (n_docs, n_words) = make_ops(where, n_topics), np.random.default_rng(1), COUNTS.shape
    rows = np.arange(n_docs, dtype=np.int32) % n_priors
    batch = replace(Entries.from_matrix(COUNTS), prior_rows=torch.from_numpy(rows)).to(ops.device)
    # Some documents have few live topics and some many, which the CPU kernel stores differently.
    doc_topic = rng.gamma(np.geomspace(0.01, 1, n_docs)[:, None], 3, (2, n_docs, n_topics)).astype(np.float32)
    word_topic = rng.gamma(0.2, 3, (2, n_words, n_topics)).astype(np.float32)
    topic = word_topic[:, COUNTS.indices].argmax(2)
    share = rng.uniform(0, 1, topic.shape).astype(np.float32)
    scale, beta = rng.uniform(0.01, 0.1, (2, n_topics)), np.array([smallest / 10, 0.3])
    alpha = smallest * rng.uniform(1, 5, (2, n_priors, n_topics))

    def padded(array):
        return ops.pad(torch.from_numpy(array))

    remembered = torch.tensor(topic, dtype=torch.int16), torch.tensor(share)
    docs = DocumentCounts(padded(doc_topic), *(each.contiguous().to(ops.device) for each in remembered))
    frozen = Frozen(padded(word_topic), torch.tensor(beta).float().to(ops.device), padded(scale))
    out = padded(word_topic + 7)
    objective = ops.cvb0_pass(batch, docs, frozen, padded(alpha), 0.9, out, True).cpu()
    relaxed = padded(out[..., :n_topics].cpu().numpy())
    sizes = ops.relax_words(relaxed, frozen, 0.9).cpu()

    for c in range(2):
        given = doc_topic[c].astype(float), topic[c], share[c], word_topic[c].astype(float)
        by_doc, gamma, by_word, log_weights = dense_pass(*given, beta[c], scale[c], alpha[c, rows], 0.9)
        by_word_relaxed = over_relaxed(by_word, word_topic[c], beta[c], 0.9)
        for found, expected in (docs.counts, by_doc), (out, by_word), (relaxed, by_word_relaxed):
            torch.testing.assert_close(found[c], padded(expected), rtol=1e-4, atol=1e-5)
        assert docs.topic[c].tolist() == gamma.argmax(1).tolist()
        assert docs.share[c].tolist() == pytest.approx(gamma.max(1), rel=1e-4)
        assert objective[c].item() == pytest.approx(log_weights, rel=1e-5)
        assert sizes[c, :n_topics].tolist() == pytest.approx(by_word_relaxed.sum(0), rel=1e-4)


@pytest.mark.parametrize("n_priors", [1, 3])
@pytest.mark.parametrize("where", BACKENDS)
def test_the_draws_from_the_prior_are_those_of_a_count_that_is_zero_or_its_mean_above_zero(where, n_priors):
    ops, rng = make_ops(where, 20), np.random.default_rng(0)
    counts, rows = rng.lognormal(-2, 4, (2, 300, 20)), np.arange(300, dtype=np.int32) % n_priors
    table = rng.lognormal(-2, 1, (2, n_priors, 20))
    above_zero, prior = -np.expm1(-counts), table[:, rows]
    terms = above_zero * prior * (digamma(counts / above_zero + prior) - digamma(prior))
    given = ops.pad(torch.tensor(counts)), ops.pad(torch.tensor(table)), torch.tensor(rows).to(ops.device)
    found = ops.drawn_from_prior(*given)[..., :20].cpu().numpy()
    assert found == pytest.approx((np.arange(n_priors)[:, None] == rows) @ terms, rel=1e-3)
