"""Each kernel against the tensor ops or NumPy, on sizes that miss the block boundaries."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.special import digamma, gammaln

from tests.support import BACKENDS, CPU, GPU, TRITON, make_ops
from torchtopics.core.ops.batch import CHUNK, Entries
from torchtopics.core.ops.count import FIXED_POINT
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.random.reference import make_keys
from torchtopics.core.ops.self_check import check_against_reference

REFERENCE = {"backend": "torch", "device": "cpu"}
SIZES = [1, 17, 130, 600, 1024]
ROWS = np.arange(24, dtype=np.int32) % 3  # each document's prior


def awkward_counts(scale=1.0):
    """Empty documents, one huge one, and a word that never occurs."""
    rates = np.array([0, *[0.1, 0.5, 1] * 7, 0, 30])[:, None] * np.array([0, *[scale] * 8])
    return sp.csr_matrix(np.random.default_rng(0).poisson(rates))


def problem(ops, n_topics, order=slice(None)):
    """Two chains' inputs, with the topics in the given order."""
    rng, counts = np.random.default_rng(1), awkward_counts()
    batch = replace(ops, longest_short=20).tokens(counts, 5).to(ops.device)
    batch = replace(batch, prior_rows=torch.from_numpy(ROWS).to(ops.device))
    z = rng.integers(n_topics, size=(2, counts.sum()))
    shapes = (2, 9), (2,), (2, 3), (2, len(batch.long))
    weights, scale, alpha, theta = (
        ops.pad(torch.from_numpy(rng.uniform(0.01, 1, (*shape, n_topics))[..., order])) for shape in shapes
    )
    z = torch.from_numpy(np.argsort(np.arange(n_topics)[order])[z]).to(ops.device, torch.int16)
    return batch, z, Topics(weights, scale), alpha, theta


@pytest.mark.parametrize("n_topics", SIZES)
@pytest.mark.parametrize("where", [CPU[1], GPU[0]])
def test_resampling_makes_the_references_choices(where, n_topics):
    """Triton's order of the topics differs from one document to the next, so test_sweep.py checks it."""
    topics = np.arange(n_topics)
    lanes = {"numba": 16, "torch": n_topics}[where["backend"]]
    order = np.lexsort((topics, topics % lanes))  # the kernels invert the distribution lane by lane
    results = []
    for ops, each in (make_ops(where, n_topics), topics), (make_ops(REFERENCE), order):
        batch, z, phi, alpha, theta = problem(ops, n_topics, each)
        keys = make_keys(0, 2, 1)[0].to(ops.device)
        ops.sweep.resample_short(batch, z, phi, alpha, keys)
        ops.sweep.resample_long(batch, z, phi, theta, keys)
        results.append(each[z.cpu().numpy()])
    assert np.mean(results[0] == results[1]) > 0.995


@pytest.mark.parametrize("n_topics", SIZES)
@pytest.mark.parametrize("where", BACKENDS)
def test_counts_match_numpy(where, n_topics):
    ops = make_ops(where, n_topics)
    batch, z, phi, alpha, _ = problem(ops, n_topics)
    width, counts = ops.width(n_topics), awkward_counts()
    by_word, by_doc = np.zeros((2, 9, width), int), np.zeros((2, counts.shape[0], width), int)
    entries = counts.tocoo()
    for table, rows in (by_word, entries.col), (by_doc, entries.row):
        np.add.at(table, (np.arange(2)[:, None], np.repeat(rows, entries.data), z.cpu().numpy()), 1)

    out = ops.zeros(phi.weights.shape, torch.int32) + 7
    ops.count_words(batch, z, out, True)
    assert (out.cpu().numpy() == by_word).all()
    terms, sizes = ops.word_terms(out, torch.tensor([0.1, 0.1], device=ops.device))
    assert terms.cpu().numpy() == pytest.approx((gammaln(by_word + 0.1) - gammaln(0.1)).sum((1, 2)), rel=1e-6)
    assert (sizes.cpu().numpy() == by_word.sum(1)).all()
    terms, _ = ops.word_terms(out * 85, torch.tensor([0.25, 3], device=ops.device))  # too large for a table
    beta = np.array([0.25, 3])[:, None, None]
    assert terms.cpu().numpy() == pytest.approx(
        (gammaln(85 * by_word + beta) - gammaln(beta)).sum((1, 2)), rel=1e-9
    )
    ops.count_words(batch, z, out, False)
    assert (out.cpu().numpy() == 2 * by_word).all()
    assert (ops.count_documents(batch, z, width).cpu().numpy() == by_doc).all()
    ops.add_documents(batch, z, sums := ops.zeros(by_doc.shape) + 2)
    assert (sums.cpu().numpy() == by_doc + 2).all()

    logs, slopes = ops.document_terms(batch, z, alpha).cpu().numpy()[..., :n_topics] / FIXED_POINT
    prior, by_doc = alpha.double().cpu().numpy()[:, ROWS, :n_topics], by_doc[..., :n_topics]
    of_row = np.arange(3)[:, None] == ROWS
    assert logs == pytest.approx(of_row @ (gammaln(by_doc + prior) - gammaln(prior)), abs=1e-4)
    assert slopes == pytest.approx(of_row @ (prior * (digamma(by_doc + prior) - digamma(prior))), abs=1e-4)


@pytest.mark.parametrize("n_topics", SIZES)
@pytest.mark.parametrize("where", BACKENDS[2:])
def test_the_self_check_passes(where, n_topics):
    ops = make_ops(where, n_topics)
    check_against_reference(ops, n_topics)


def test_the_self_check_finds_a_sweep_that_does_nothing():
    with pytest.raises(RuntimeError, match="resampled"):
        check_against_reference(replace(make_ops(REFERENCE), sweep=lambda *arguments: None), 17)


def _choose_with(where, weights, u):
    """Every categorical draw that the back end has, on rows of 48 weights."""
    if where["backend"] == "torch":
        from torchtopics.core.ops.resample.reference import choose

        return [choose(*(torch.from_numpy(each).to(where["device"]) for each in (weights, u))).cpu().numpy()]
    if where["backend"] == "numba":
        from tests.kernels.numba_probes import choose_both_ways

        return choose_both_ways(weights, u)
    from tests.kernels.triton_probes import choose_rows

    return [choose_rows(*(torch.from_numpy(each).to(where["device"]) for each in (weights, u)))]


@pytest.mark.parametrize("u", [0.0, 2.0**-24, 1 - 2.0**-24])
@pytest.mark.parametrize("where", BACKENDS)
def test_an_extreme_number_never_chooses_a_weight_of_zero(where, u):
    rng = np.random.default_rng(0)
    weights = (rng.lognormal(0, 5, (512, 48)) * (rng.random((512, 48)) < 0.2)).astype(np.float32)
    weights[0] = 0
    for chosen in _choose_with(where, weights, np.full(512, u, np.float32)):
        assert ((chosen >= 0) & (chosen < 48)).all()
        assert ((weights[np.arange(512), chosen] > 0) | ~weights.any(1)).all()


@pytest.mark.parametrize("where", TRITON)
def test_a_word_in_more_documents_than_a_chunk_holds_gets_its_whole_sum(where):
    ops, rng, n_docs = make_ops(where, 5), np.random.default_rng(0), 2 * CHUNK + 3
    counts = sp.csr_matrix(np.stack([np.zeros(n_docs), np.ones(n_docs), np.arange(n_docs) < CHUNK], axis=1))
    theta, phi, ratio = rng.random((2, n_docs, 5)), rng.random((2, 3, 5)), rng.random((2, counts.nnz))
    tables = ops.pad(torch.from_numpy(theta)), ops.pad(torch.from_numpy(phi))
    batch, out = Entries.from_matrix(counts).to(ops.device), torch.ones_like(tables[1])
    ops.accumulate_words(batch, torch.from_numpy(ratio).float().to(ops.device), *tables, out, True)
    for chain in range(2):
        weighted = sp.csr_matrix((ratio[chain], counts.indices, counts.indptr), counts.shape)
        assert out[chain, :, :5].cpu().numpy() == pytest.approx(
            weighted.T @ theta[chain] * phi[chain], rel=1e-5
        )
