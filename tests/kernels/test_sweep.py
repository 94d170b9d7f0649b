"""A sweep draws each token from its conditional, on every path of every back end."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.stats import kstest

from tests.support import BACKENDS, TRITON, is_interpreted, make_ops
from torchtopics import LDA
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.dirichlet.reference import draw_proportions
from torchtopics.core.ops.random.reference import make_keys

N_WORDS, N_CHAINS = 3, 2


def quantiles_of_a_sweep(ops, n_topics, length, n_held, n_priors=1, alpha_sum=20, n_docs=500):
    """Each draw's quantile in its conditional, given the topics that the other tokens had at its turn.

    The documents have equal words, and start with up to ``n_held`` topics each.
    """
    rng = np.random.default_rng(0)
    words = np.sort(rng.integers(N_WORDS, size=length))
    others = [[1, 0, 0], [0, 0, 0], [0, 9, 0]]  # which share a program with them
    counts = sp.csr_matrix([*others, *[np.bincount(words, minlength=N_WORDS)] * n_docs])
    rows = np.arange(counts.shape[0], dtype=np.int32) % n_priors
    batch = replace(ops.tokens(counts, 7), prior_rows=torch.from_numpy(rows)).to(ops.device)
    start = rng.choice(rng.permutation(n_topics)[:n_held], (N_CHAINS, counts.sum()))
    phi = rng.uniform(0.1, 1, (N_CHAINS, N_WORDS, n_topics)) ** 3
    scale, shape = rng.uniform(0.1, 1, (N_CHAINS, n_topics)), (N_CHAINS, n_priors, n_topics)
    alpha = rng.uniform(0, 2 * alpha_sum / n_topics, shape) * (rng.random(shape) < 0.8)
    weights, gain, priors = (ops.pad(torch.from_numpy(each)) for each in (phi, scale, alpha))
    z, keys = torch.from_numpy(start).to(ops.device, torch.int16), make_keys(0, N_CHAINS, 1)[0]
    kept, recounted = (ops.zeros(weights.shape, torch.int32) for _ in range(2))
    ops.count_words(batch, z, kept, True)
    ops.sweep([(batch, z)], Topics(weights, gain), priors, keys.to(ops.device), kept)
    ops.count_words(batch, z, recounted, True)
    assert kept.equal(recounted)

    before, after = (each[:, 10:].reshape(N_CHAINS, n_docs, length) for each in (start, z.cpu().numpy()))
    held, alpha = np.zeros((N_CHAINS, n_docs, n_topics)), alpha[:, rows[3:]]
    own = tuple(np.indices((N_CHAINS, n_docs)))
    np.add.at(held, (*(each[..., None] for each in own), before), 1)
    theta, quantiles = None, []
    if length > ops.longest_short:
        docs = torch.arange(10, 10 + n_docs, dtype=torch.int32)
        theta = draw_proportions(torch.tensor(held).int(), torch.tensor(alpha).float(), docs, keys).numpy()
    for position, word in enumerate(words):
        held[*own, before[..., position]] -= 1
        conditional = (phi[:, word] * scale)[:, None] * (held + alpha if theta is None else theta)
        drawn = *own, after[..., position]
        assert (conditional[drawn] > 0).all()
        # The topics are ranked by weight, since a sampler's faults would cancel in an arbitrary order.
        chosen = conditional[drawn][..., None]
        below = (conditional * (conditional < chosen)).sum(2) + rng.random(own[0].shape) * chosen[..., 0]
        quantiles.append(below / conditional.sum(2))
        held[drawn] += 1
    return np.ravel(quantiles)


def are_uniform(quantiles):
    return kstest(quantiles, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("n_topics", "length", "n_held", "n_priors"),
    [(3, 20, 3, 1), (130, 33, 9, 3), (600, 5, 9, 1), (1024, 50, 60, 1)],
)
@pytest.mark.parametrize("where", BACKENDS)
def test_a_short_documents_tokens(where, n_topics, length, n_held, n_priors):
    assert are_uniform(quantiles_of_a_sweep(make_ops(where, n_topics), n_topics, length, n_held, n_priors))


@pytest.mark.parametrize("n_topics", [3, 130, 1024])
@pytest.mark.parametrize("where", BACKENDS)
def test_a_long_documents_tokens(where, n_topics):
    ops = replace(make_ops(where, n_topics), longest_short=20)
    assert are_uniform(quantiles_of_a_sweep(ops, n_topics, 70, 9, n_priors=2, n_docs=60))


@pytest.mark.parametrize("where", TRITON)
def test_documents_that_outgrow_their_registers(where, monkeypatch):
    monkeypatch.setattr("torchtopics.core.ops.resample.triton_sparse.GROUP_SIZES", (2, 2))
    assert are_uniform(quantiles_of_a_sweep(make_ops(where, 200), 200, 60, n_held=2, alpha_sum=300))


@pytest.mark.parametrize("where", TRITON)
def test_documents_with_more_topics_than_a_warp_has_registers(where, monkeypatch):
    length, n_docs = 600, 500
    if is_interpreted(where):
        monkeypatch.setattr("torchtopics.core.ops.resample.triton_sparse.SLOTS", 1)
        length, n_docs = 64, 100
    assert are_uniform(quantiles_of_a_sweep(make_ops(where, 1024), 1024, length, 1024, n_docs=n_docs))


@pytest.mark.parametrize("n_topics", [3, 130, 600])
@pytest.mark.parametrize("where", TRITON)
def test_priors_that_are_too_many_for_tables(where, n_topics, monkeypatch):
    monkeypatch.setattr("torchtopics.core.ops.resample.triton_kernel.MOST_TABULATED", 0)
    assert are_uniform(quantiles_of_a_sweep(make_ops(where, n_topics), n_topics, 25, 9, 3, n_docs=200))


def test_the_check_fails_for_a_sweep_that_weighs_the_prior_wrongly():
    ops = make_ops({"backend": "numba", "device": "cpu"})
    wrong = replace(
        ops, sweep=lambda turns, topics, priors, *rest: ops.sweep(turns, topics, 1.2 * priors, *rest)
    )
    assert not are_uniform(quantiles_of_a_sweep(wrong, 130, 33, 9))


@pytest.mark.parametrize("length", [1, 16, 17, 48])
def test_the_cpus_lists_shrink_and_grow_across_the_ends_of_vectors(length):
    ops = make_ops({"backend": "numba", "device": "cpu"})
    assert are_uniform(quantiles_of_a_sweep(ops, 600, length, n_held=600, alpha_sum=10))


def test_the_sparse_path_gives_one_result_for_any_threads_and_batches():
    counts = sp.csr_matrix(np.random.default_rng(0).poisson(0.4, (60, 90)) * (np.arange(60) % 7)[:, None])
    fits = [
        LDA(600, max_iter=4, n_chains=2, random_state=0, device="cpu", backend="numba", **settings).fit(
            counts
        )
        for settings in ({"n_jobs": 1}, {"n_jobs": 3}, {"n_jobs": 2, "batch_size": 500})
    ]
    for fit in fits[1:]:
        np.testing.assert_array_equal(fit.doc_topic_counts_, fits[0].doc_topic_counts_)
