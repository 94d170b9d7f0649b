"""The samplers' visits against the posterior of a tiny corpus, enumerated."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.special import gammaln
from scipy.stats import chisquare

from tests.support import BACKENDS, GPU, TRITON, make_ops
from torchtopics import Corpus
from torchtopics.core.inference.algorithm import Arrays
from torchtopics.core.inference.lda.gibbs import Gibbs
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.seeds import NO_SEEDS, Seeds
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.cpu.workers import Workers
from torchtopics.core.ops.random.reference import uniform
from torchtopics.core.ops.resample import numba_sparse
from torchtopics.core.ops.resample.reference import choose
from torchtopics.core.ops.resample.stepwise import StepwiseSweep

COUNTS = sp.csr_matrix([[2, 1, 0], [0, 0, 0], [0, 1, 1]])
DOCS, WORDS = [0, 0, 0, 2, 2], [0, 0, 1, 1, 2]
BETA, N_CHAINS = 0.4, 4000
NUMBA = {"backend": "numba", "device": "cpu"}


def log_joint(z, alpha, seeded=0):
    word_topic, doc_topic = np.zeros((2, 3, alpha.shape[-1]))
    np.add.at(word_topic, (WORDS, z), 1)
    np.add.at(doc_topic, (DOCS, z), 1)
    beta = np.full(word_topic.shape, BETA)
    beta[2, 0] += seeded

    def dirichlet_multinomial(counts, prior):
        totals = gammaln(prior.sum(-1)) - gammaln((counts + prior).sum(-1))
        return (gammaln(counts + prior) - gammaln(prior)).sum() + totals.sum()

    return dirichlet_multinomial(word_topic.T, beta.T) + dirichlet_multinomial(doc_topic, alpha)


def run_chains(ops, alpha, n_sweeps=30, burn_in=0, collapsed=False, seed_count=0, z=None):
    """Many chains, all from the same corner, which drawing θ takes about twenty sweeps to forget.

    Triton's interpreter is slow, so it makes only the last sweeps, which must keep the posterior.
    """
    if ops.name == "triton" and ops.device.type == "cpu" and z is None:
        mixed = run_chains(make_ops(NUMBA), alpha)[0]
        z, log_likelihood = run_chains(ops, alpha, n_sweeps=5, z=torch.tensor(mixed))
        assert (z != mixed).any(axis=1).mean() > 0.5
        return z, log_likelihood
    table = np.tile(alpha, (N_CHAINS, 1, 1))  # one prior, or one for each document
    rows = np.arange(3, dtype=np.int32) % table.shape[1]
    batch = replace(ops.tokens(COUNTS), prior_rows=torch.from_numpy(rows)).to(ops.device)
    docs = Shard([batch], COUNTS, 0, np.array([0, 2]), ops.device, lambda tensor: tensor)
    settings, schedule = (Settings(DocumentPrior(table, rows), BETA), Schedule(n_sweeps, burn_in))
    start = Start(
        1 if z is None else 2,
        N_CHAINS,
        alpha.shape[-1],
        Seeds([[2]], sp.csr_matrix([[0, 0, seed_count]])) if seed_count else NO_SEEDS,
    )
    gibbs = Gibbs(docs, ops, settings, schedule, start, Corpus(COUNTS), collapsed)
    beta = torch.full((N_CHAINS,), BETA)
    shared = {"alpha": torch.tensor(table), "beta": beta, "schedule": schedule.as_array(N_CHAINS)}
    corner = torch.zeros((N_CHAINS, 5), dtype=torch.int16)
    state = gibbs.restore(Arrays(shared, {"z": [corner if z is None else z]}))
    for iteration in range(1, n_sweeps + 1):
        state, log_likelihood = gibbs.step(state, iteration)
    return state.z[0].cpu().numpy(), log_likelihood.cpu().numpy()


def fit_of(z, alpha, seeded=0):
    """The p-value of the visits under the posterior."""
    states = list(product(range(alpha.shape[-1]), repeat=5))
    posterior = np.exp([log_joint(state, alpha, seeded) for state in states])
    visits = np.bincount(np.ravel_multi_index(z.T, [alpha.shape[-1]] * 5), minlength=len(states))
    return chisquare(visits, posterior / posterior.sum() * len(z)).pvalue


ALPHA = np.array([0.3, 0.9])
OWN_ALPHAS = np.array([[0.3, 0.9], [5.0, 5.0], [1.2, 0.4]])


@pytest.mark.parametrize("longest_short", [100, 2, 0], ids=["short", "mixed", "long"])
@pytest.mark.parametrize("where", BACKENDS)
def test_visits_match_the_posterior(where, longest_short):
    z, log_likelihood = run_chains(replace(make_ops(where), longest_short=longest_short), OWN_ALPHAS)
    assert fit_of(z, OWN_ALPHAS) > 1e-3 > fit_of(z, ALPHA)
    assert log_likelihood[:50] == pytest.approx([log_joint(state, OWN_ALPHAS) for state in z[:50]], abs=1e-5)


def test_the_cpus_sparse_path_matches_the_posterior():
    ops, alpha = make_ops(NUMBA), np.array([[0.5, 0.9, 0.7], [1, 1, 1], [0.9, 0.5, 1.2]])
    sweep = replace(ops.sweep, resample_short=partial(numba_sparse.resample_short, Workers(2)))
    assert fit_of(run_chains(replace(ops, sweep=sweep), alpha)[0], alpha) > 1e-3


@pytest.mark.parametrize("where", TRITON)
def test_the_gpus_dense_path_matches_the_posterior(where, monkeypatch):
    monkeypatch.setattr("torchtopics.core.ops.resample.triton_kernel.MOST_TABULATED", 0)
    assert fit_of(run_chains(make_ops(where), OWN_ALPHAS)[0], OWN_ALPHAS) > 1e-3


@pytest.mark.parametrize("where", TRITON)
def test_the_gpus_slots_in_memory_match_the_posterior(where, monkeypatch):
    """With one register for each document, its second topic is in memory."""
    monkeypatch.setattr("torchtopics.core.ops.resample.triton_sparse.SLOTS", 1)
    monkeypatch.setattr("torchtopics.core.ops.resample.triton_sparse.GROUP_SIZES", (1, 1))
    assert fit_of(run_chains(make_ops(where), ALPHA)[0], ALPHA) > 1e-3


@pytest.mark.parametrize("n_priors", [1, 3])
@pytest.mark.parametrize("n_topics", [600, 1024])
@pytest.mark.parametrize("where", GPU)
def test_two_topics_among_many_match_the_posterior(where, n_topics, n_priors):
    """The others have a prior of zero, so the posterior is that of two."""
    alpha, last = np.zeros((n_priors, n_topics)), n_topics - 1
    alpha[:, [0, last]] = ALPHA
    z = run_chains(make_ops(where, n_topics), alpha)[0]
    assert np.isin(z, [0, last]).all() and fit_of(z // last, ALPHA) > 1e-3


def test_the_collapsed_sampler_matches_the_posterior():
    assert fit_of(run_chains(make_ops(NUMBA), OWN_ALPHAS, collapsed=True)[0], OWN_ALPHAS) > 1e-3


def test_sweeps_after_an_annealed_burn_in_have_the_true_target():
    assert fit_of(run_chains(make_ops(NUMBA), ALPHA, n_sweeps=40, burn_in=10)[0], ALPHA) > 1e-3


def test_seed_words_are_a_prior_on_the_topics():
    z, log_likelihood = run_chains(make_ops(NUMBA), ALPHA, seed_count=2)
    assert fit_of(z, ALPHA, seeded=2) > 1e-3
    assert fit_of(z, ALPHA) < 1e-9
    assert log_likelihood[:50] == pytest.approx([log_joint(state, ALPHA, 2) for state in z[:50]], abs=1e-5)


def test_a_sampler_with_stale_counts_fails():
    ops = make_ops({"backend": "torch", "device": "cpu"})

    def all_at_once(batch, z, topics, alpha, keys):
        others = ops.count_documents(batch, z, 2)[:, DOCS] - torch.nn.functional.one_hot(z.long(), 2)
        weights = (topics.weights * topics.scale[:, None])[:, WORDS] * (others + alpha)
        z.copy_(choose(weights, uniform(keys, torch.zeros(5), torch.arange(5))))

    assert fit_of(run_chains(replace(ops, sweep=StepwiseSweep(all_at_once)), ALPHA)[0], ALPHA) < 1e-9
