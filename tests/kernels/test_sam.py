"""SAM's fused document step against the one that autograd drives, in float64."""

import numpy as np
import pytest
import torch

from tests.support import CPU, GPU, TRITON, make_ops, planted
from torchtopics import SAM
from torchtopics.core.inference.spherical.sam_bound import divergence, document_bound, topic_products
from torchtopics.core.inference.spherical.sam_documents import first_documents, improve_documents
from torchtopics.core.ops.sam import Hyper, Posteriors


def problem(n_topics, alpha, kappa):
    """Two chains, and documents that end inside a vector. The first is empty."""
    rng = np.random.default_rng(n_topics)
    topics = torch.nn.functional.normalize(torch.tensor(rng.normal(0.2, 1, (2, n_topics, 90))), dim=2)
    rows = torch.nn.functional.normalize(
        torch.tensor(rng.dirichlet(np.full(n_topics, 0.3), 37)) @ topics, dim=2
    )
    rows[:, 0] = 0
    priors = torch.tensor(alpha * rng.uniform(0.5, 2, (2, n_topics)))
    hyper = Hyper(priors.float(), torch.tensor([kappa, kappa / 2]), torch.tensor([0.95, 0.7]))
    return (0.6 * rows @ topics.mT).float(), topic_products((topics @ topics.mT).float(), hyper.a), hyper


@pytest.mark.parametrize(
    ("n_topics", "alpha", "kappa"),
    [(1, 1.0, 50.0), (2, 1.0, 1500.0), (7, 0.01, 300.0), (40, 5.0, 1e4), (300, 1.0, 1e4)],
)
@pytest.mark.parametrize("where", [CPU[1], *TRITON])
def test_its_steps_are_those_of_autograd(where, n_topics, alpha, kappa):
    projections, products, hyper = problem(n_topics, alpha, kappa)
    found = first_documents(projections, hyper.alpha)
    expected = Posteriors(*(each.double() for each in found))
    precise = projections.double(), products.double(), Hyper(*(each.double() for each in hyper))
    before = document_bound(expected.gamma, *precise)
    ops, device = make_ops(where), where["device"]
    found, given = (
        Posteriors(*(each.to(device) for each in found)),
        Hyper(*(each.to(device) for each in hyper)),
    )
    ops.improve_sam_documents(found, projections.to(device), products.to(device), given, 3)
    found = Posteriors(*(each.cpu() for each in found))
    improve_documents(expected, *precise, 3)

    gains = document_bound(expected.gamma, *precise) - before
    moved = gains > 1e-2  # rounding decides whether a step that gains nothing is kept
    torch.testing.assert_close(found.gamma[moved].double(), expected.gamma[moved], rtol=2e-3, atol=0)
    assert document_bound(found.gamma.double(), *precise) - before == pytest.approx(gains, abs=1e-3, rel=2e-4)
    assert found.kl[..., 0] == pytest.approx(
        divergence(found.gamma.double(), precise[2].alpha), abs=max(1e-3, 1e-5 * n_topics), rel=1e-5
    )
    assert n_topics == 1 or moved.float().mean() > 0.9


def test_a_fit_is_that_of_the_tensor_ops_and_the_same_for_any_threads():
    corpus = planted().corpus
    plain, fused, alone = (
        SAM(4, max_iter=15, tol=0, random_state=0, device="cpu", **settings).fit(corpus)
        for settings in ({"backend": "torch"}, {"n_jobs": 2}, {"n_jobs": 1})
    )
    assert (plain.backend_, fused.backend_) == ("torch", "numba")
    assert fused.history_ == pytest.approx(plain.history_, rel=5e-5)
    assert fused.doc_topic_ == pytest.approx(plain.doc_topic_, abs=2e-3)
    assert alone.components_ == pytest.approx(fused.components_, abs=1e-4)


@pytest.mark.parametrize("where", GPU)
def test_a_fit_on_a_gpu_is_that_on_a_cpu(where):
    plain, found = (
        SAM(4, max_iter=15, tol=0, n_starts=1, random_state=0, **settings).fit(planted().corpus)
        for settings in ({"backend": "torch", "device": "cpu"}, where)
    )
    assert found.backend_ == where["backend"]
    assert found.history_ == pytest.approx(plain.history_, rel=5e-5)
    assert found.doc_topic_ == pytest.approx(plain.doc_topic_, abs=2e-3)
