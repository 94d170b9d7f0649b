"""The members' passes and overlaps on each back end, against dense computations in float64."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.kernels.test_cvb0 import over_relaxed
from tests.support import BACKENDS, CPU, GPU, make_ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.members import ALPHA, BETA, OMEGA, SMALLEST_OVERLAP, Members

# Two members' samples. Documents are empty, or end at each place of a group of four.
RATES = np.array([0, 0.2, 1, 3, 0.5, 40, 0.1])[:, None] * np.array([0, *[1] * 12])
SAMPLES = np.random.default_rng(0).poisson(RATES, (2, *RATES.shape))


def dense_pass(counts, word_topic, doc_topic, omega):
    alive = np.where(doc_topic < np.minimum(0.3, doc_topic.max(1, keepdims=True) / 2), 0, doc_topic)
    topics = (word_topic + BETA) / (word_topic + BETA).sum(axis=0)
    gamma = (alive + ALPHA)[:, None] * topics
    expected = counts[..., None] * gamma / gamma.sum(axis=2, keepdims=True)
    by_word = expected.sum(axis=0)
    return over_relaxed(by_word, word_topic, BETA, omega), over_relaxed(expected.sum(1), alive, ALPHA, omega)


@pytest.mark.parametrize(("n_topics", "cold"), [(3, True), (150, False)])
@pytest.mark.parametrize("where", BACKENDS)
def test_two_passes_are_the_equation(where, n_topics, cold):
    ops, rng = make_ops(where, n_topics), np.random.default_rng(1)
    word_topic, doc_topic = (rng.gamma(0.2, 3, (2, n, n_topics)) for n in RATES.shape[::-1])
    tables = (ops.pad(torch.tensor(each)) for each in (word_topic, doc_topic, word_topic.sum(axis=1)))
    members = Members(*tables, n_topics)
    batch = Entries.from_matrix(sp.block_diag(list(map(sp.csr_matrix, SAMPLES)), "csr")).to(ops.device)
    ops.member_passes(batch, members, 2, cold)

    for member, counts in enumerate(SAMPLES):
        first = dense_pass(counts, word_topic[member], doc_topic[member], 0 if cold else OMEGA)
        by_word, by_document = dense_pass(counts, *first, OMEGA)
        for found, expected in zip(members[:3], (by_word, by_document, by_word.sum(axis=0)), strict=True):
            assert found[member, ..., :n_topics].cpu().numpy() == pytest.approx(expected, rel=1e-3, abs=1e-7)
            assert not found[..., n_topics:].any()


@pytest.mark.parametrize("where", [*CPU, GPU[0]])
def test_overlaps_are_the_sums_of_geometric_means(where):
    ops, counts = make_ops(where), np.random.default_rng(0).gamma(0.2, 30, (3, 50, 40))
    roots = np.sqrt(counts * (counts >= SMALLEST_OVERLAP))
    found = ops.overlaps(ops.pad(torch.tensor(counts)))[:, :40, :40].cpu().numpy()
    assert found == pytest.approx(roots.swapaxes(1, 2) @ roots, rel=5e-3)


@pytest.mark.parametrize("where", [*CPU, GPU[0]])
def test_merged_topics_are_sums_of_columns(where):
    ops, rng = make_ops(where), np.random.default_rng(0)
    counts, numbers = rng.gamma(0.2, 30, (2, 300, 19)), np.array([rng.permutation(19) % 13 for _ in range(2)])
    out = ops.zeros((2, 300, ops.width(13)))
    ops.merge_topics(ops.pad(torch.tensor(counts)), torch.tensor(numbers).to(ops.device), out)
    assert out[..., :13].cpu().numpy() == pytest.approx(counts @ np.eye(13)[numbers], rel=1e-6)
