"""The tensor-op references against the papers' equations in their plain form."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.stats import chisquare

from tests.support import BACKENDS, make_ops
from torchtopics.core.inference.folding import document_pass
from torchtopics.core.ops.backends import numba_ops, tensor_ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.em.plain import e_step, m_step
from torchtopics.core.ops.random.reference import make_keys, uniform
from torchtopics.core.ops.resample.plain import collapsed_conditional, partial_conditional

COUNTS = np.array([[2, 1, 0, 3], [0, 4, 1, 0], [1, 1, 1, 2]])
D, V, K = 3, 4, 5
REFERENCE = tensor_ops(torch.device("cpu"))


def distributions(n, size, seed):
    return torch.from_numpy(np.random.default_rng(seed).dirichlet(np.ones(size), n))


def test_the_em_passes_are_equation_3_and_the_m_step():
    theta, phi, batch = (
        distributions(D, K, 0),
        distributions(K, V, 1),
        Entries.from_matrix(sp.csr_matrix(COUNTS)),
    )
    doc_topic, word_topic = REFERENCE.pad(theta[None]), REFERENCE.pad(phi.T[None])
    out, expected = document_pass(REFERENCE, 1, D, len(batch.words), K), torch.empty(1, V, K)
    REFERENCE.update_documents(batch, doc_topic, word_topic, torch.zeros(V), torch.zeros(1, 1, K), K, 1, out)
    REFERENCE.accumulate_words(batch, out.ratio, doc_topic, word_topic, expected, True)
    REFERENCE.normalize_topics(expected)
    new_theta, new_phi = m_step(torch.from_numpy(COUNTS), e_step(theta, phi))
    torch.testing.assert_close(out.doc_topic[0], new_theta.float())
    torch.testing.assert_close(expected[0].T, new_phi.float())


@pytest.mark.parametrize("where", BACKENDS)
def test_each_document_is_folded_in_with_its_own_prior_which_may_hold_zeros(where):
    ops, rows = make_ops(where, K), torch.tensor([1, 0, 1], dtype=torch.int32)
    theta, phi, table = (
        distributions(D, K, 0),
        distributions(K, V, 1),
        torch.tensor([[0.0, 1, 2, 0, 4], [3, 0, 0, 1, 0]]),
    )
    batch = replace(Entries.from_matrix(sp.csr_matrix(COUNTS)), prior_rows=rows).to(ops.device)
    out = document_pass(ops, 1, D, len(batch.words), ops.width(K))
    model = ops.pad(theta[None]), ops.pad(phi.T[None]), ops.zeros((V,)), ops.pad(table[None])
    ops.update_documents(batch, *model, K, 1, out)
    counts = (torch.from_numpy(COUNTS)[:, None] * e_step(theta, phi)).sum(2) + table[rows]
    torch.testing.assert_close(out.doc_topic, ops.pad((counts / counts.sum(1, keepdim=True))[None]))


def test_a_sweep_takes_each_token_in_turn_from_its_conditional():
    batch, phi, alpha = (
        REFERENCE.tokens(sp.csr_matrix(COUNTS)),
        distributions(K, V, 1),
        distributions(1, K, 2)[0],
    )
    docs, words = batch.owners(), batch.words
    for keys in make_keys(0, 1, 20):
        z = torch.arange(len(words)) % K
        found = z[None].short()
        REFERENCE.sweep.resample_short(
            batch, found, Topics(phi.T[None].float(), torch.ones(1, K)), alpha[None, None].float(), keys
        )
        for token, u in enumerate(uniform(keys, docs, torch.arange(len(words)) - batch.indptr[docs])[0]):
            z[token] = (partial_conditional(token, docs, words, z, alpha, phi).cumsum(0) <= u).sum()
        assert found[0].tolist() == z.tolist()


def test_the_collapsed_sampler_draws_from_equation_5():
    ops, n_chains, alpha = numba_ops(1), 20_000, 3 * distributions(1, K, 2)[0]
    batch = ops.tokens(sp.csr_matrix(COUNTS))
    start = torch.arange(len(batch.words)) % K
    z, counts = start.short().repeat(n_chains, 1), ops.zeros((n_chains, V, ops.width(K)), torch.int32)
    ops.count_words(batch, z, counts, True)
    priors, beta = ops.pad(alpha.repeat(n_chains, 1, 1)), torch.full((n_chains,), 0.3)
    ops.resample_collapsed(batch, z, counts, priors, K, beta, make_keys(0, n_chains, 1)[0])
    expected = collapsed_conditional(0, batch.owners(), batch.words, start, alpha, 0.3, V)
    assert chisquare(np.bincount(z[:, 0], minlength=K), n_chains * expected.numpy()).pvalue > 1e-3
