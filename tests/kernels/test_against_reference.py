"""Each kernel against the tensor ops or NumPy, on sizes that miss the block boundaries."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.special import digamma, gammaln
from scipy.stats import chi2_contingency, chisquare, kstest

from tests.support import BACKENDS, TRITON, make_ops
from torchtopics import LDA
from torchtopics.ops.backends import numba_ops
from torchtopics.ops.batch import CHUNK, Entries
from torchtopics.ops.count import FIXED_POINT
from torchtopics.ops.dirichlet import Topics
from torchtopics.ops.random.reference import make_keys
from torchtopics.ops.self_check import check_against_reference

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
@pytest.mark.parametrize("where", BACKENDS[1:])
def test_resampling_makes_the_references_choices(where, n_topics):
    topics = np.arange(n_topics)
    lanes = {"numba": 16, "triton": 128, "torch": n_topics}[where["backend"]]
    order = np.lexsort((topics, topics % lanes))  # the kernels invert the distribution lane by lane
    results = []
    for ops, each in (make_ops(where, n_topics), topics), (make_ops(REFERENCE), order):
        batch, z, phi, alpha, theta = problem(ops, n_topics, each)
        keys = make_keys(0, 2, 1)[0].to(ops.device)
        ops.resample_short(batch, z, phi, alpha, keys)
        ops.resample_long(batch, z, phi, theta, keys)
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
    assert (ops.count_long(batch, z, width).cpu().numpy() == by_doc[:, -1:]).all()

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
    with pytest.raises(RuntimeError, match="resampled"):
        check_against_reference(replace(ops, resample_long=lambda batch, z, *rest: z.fill_(-1)), n_topics)


def test_the_sparse_path_draws_from_the_conditional_with_many_topics():
    """The first token of many equal documents, each of which has more topics than a vector has lanes."""
    ops, n_topics, n_docs = make_ops({"backend": "numba", "device": "cpu"}), 70, 20_000
    batch = ops.tokens(sp.csr_matrix(np.tile([1, 40], (n_docs, 1))))
    rng = np.random.default_rng(0)
    start = rng.integers(n_topics, size=41)
    phi, scale, alpha = (rng.uniform(0.3, 1, (*shape, n_topics)) for shape in ((1, 2), (1,), (1,)))
    weights, gain, prior = (ops.pad(torch.from_numpy(each)) for each in (phi, scale, alpha))
    drawn = []
    for keys in make_keys(0, 1, 10):
        z = torch.from_numpy(np.tile(start, n_docs)[None]).short()
        ops.resample_sparse(batch, z, Topics(weights, gain), prior[:, None], keys)
        drawn += z[0, ::41].tolist()
    conditional = phi[0, 0] * scale[0] * (np.bincount(start[1:], minlength=n_topics) + alpha[0])
    assert (
        chisquare(np.bincount(drawn, minlength=n_topics), len(drawn) * conditional / conditional.sum()).pvalue
        > 1e-3
    )


def _sweep_of_equal_documents(resample, ops, n_docs, length):
    """The topics after one sweep from the same start: (documents, length)."""
    rng = np.random.default_rng(0)
    batch = ops.tokens(sp.csr_matrix(np.tile(rng.multinomial(length, np.ones(12) / 12), (n_docs, 1))))
    z = torch.from_numpy(np.tile(rng.permutation(70)[:length], n_docs)[None]).short()
    phi, scale, alpha = (rng.uniform(0.1, 1, (*shape, 70)) for shape in ((1, 12), (1,), (1,)))
    weights, gain, prior = (ops.pad(torch.from_numpy(each)) for each in (phi, scale, alpha))
    resample(batch, z, Topics(weights, gain), prior[:, None], make_keys(0, 1, 1)[0])
    return z.view(n_docs, length).numpy()


@pytest.mark.parametrize("length", [1, 16, 17, 48])
def test_a_sparse_sweep_is_distributed_like_a_dense_one(length):
    """The lists start full, then shrink and grow across the ends of vectors."""
    ops = numba_ops(2)
    both = [
        _sweep_of_equal_documents(each, ops, 20_000, length)
        for each in (ops.resample_sparse, ops.resample_short)
    ]
    for summary in lambda z: z[:, -1], lambda z: (np.diff(np.sort(z)) > 0).sum(1):
        table = np.array([np.bincount(summary(z), minlength=70) for z in both])
        assert chi2_contingency(table[:, table.sum(0) > 20]).pvalue > 1e-3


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


def _choose_with(where, weights, u):
    """Every categorical draw that the back end has, on rows of 48 weights."""
    if where["backend"] == "torch":
        from torchtopics.ops.resample.reference import choose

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


@pytest.mark.parametrize(("n_topics", "length"), [(256, 33), (600, 5), (1024, 70)])
@pytest.mark.parametrize("where", TRITON)
def test_the_gpus_sparse_path_draws_each_token_from_its_conditional(where, n_topics, length):
    """Every token of many equal documents, given the topics that the others had at its turn."""
    ops, rng, n_docs = make_ops(where, n_topics), np.random.default_rng(0), 2000
    words = np.sort(rng.integers(3, size=length))
    lengths = np.array([1, 40, *[length] * n_docs])  # the first two go to other launches
    counts = sp.csr_matrix([[1, 0, 0], [0, 40, 0], *[np.bincount(words, minlength=3)] * n_docs])
    start = rng.choice(rng.permutation(n_topics)[:9], lengths.sum())
    phi, scale = rng.uniform(0.1, 1, (3, n_topics)), rng.uniform(0.1, 1, n_topics)
    alpha = rng.uniform(0, 2 * length / n_topics, n_topics) * (rng.random(n_topics) < 0.8)
    weights, gain, prior = (ops.pad(torch.from_numpy(each)[None]) for each in (phi, scale, alpha[None]))
    z, keys = torch.from_numpy(start[None]).to(ops.device, torch.int16), make_keys(0, 1, 1)[0].to(ops.device)
    ops.resample_short(ops.tokens(counts).to(ops.device), z, Topics(weights, gain), prior, keys)

    before, after = (each[41:].reshape(n_docs, length) for each in (start, z[0].cpu().numpy()))
    others, docs, quantiles = np.zeros((n_docs, n_topics)), np.arange(n_docs), []
    np.add.at(others, (docs[:, None], before), 1)
    for position, word in enumerate(words):
        others[docs, before[:, position]] -= 1
        conditional, drawn = phi[word] * scale * (others + alpha), after[:, position]
        assert (conditional[docs, drawn] > 0).all()
        below = conditional.cumsum(1)[docs, drawn] - rng.random(n_docs) * conditional[docs, drawn]
        quantiles.append(below / conditional.sum(1))
        others[docs, drawn] += 1
    assert kstest(np.concatenate(quantiles), "uniform").pvalue > 1e-3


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
