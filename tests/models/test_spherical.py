"""SAM, movMF and the vMF functions."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.special import polygamma
from scipy.stats import vonmises_fisher
from sklearn.feature_extraction.text import TfidfTransformer

from tests.support import CUDA, algorithm_of, matched_cosines, planted
from torchtopics import SAM, Corpus, MovMF
from torchtopics.core.inference.spherical import sam_bound, vmf
from torchtopics.core.inference.spherical.sam_documents import value_and_gradient

DEVICES = ["cpu", pytest.param("cuda", marks=CUDA)]


@pytest.mark.parametrize("dim", [2, 3, 17, 200, 203, 10_000, 1_000_000])
def test_vmf_functions_match_mpmath(dim):
    mp = pytest.importorskip("mpmath").mp.clone()
    mp.dps = 30

    def exact(kappa):
        """From the density of the angle to the mean, integrated round its peak; no Bessel function."""
        kappa, power = mp.mpf(kappa), dim - 2
        peak = mp.acos(2 * kappa / (power + mp.sqrt(power**2 + 4 * kappa**2)))
        width = 12 / mp.sqrt(kappa + power + 1)
        edges = mp.linspace(max(peak - 2 * width, 0), min(peak + 2 * width, mp.pi), 9)

        def log_density(angle):
            return kappa * mp.cos(angle) + (power * mp.log(mp.sin(angle)) if power else 0)

        top = log_density(peak)
        mass, first = (
            mp.quad(lambda angle, n=n: mp.cos(angle) ** n * mp.exp(log_density(angle) - top), edges)
            for n in (0, 1)
        )
        log_sphere = mp.log(2) + (dim - 1) / mp.mpf(2) * mp.log(mp.pi) - mp.loggamma((dim - 1) / mp.mpf(2))
        return float(-(top + mp.log(mass) + log_sphere)), float(first / mass)

    for kappa in 1e-3, 1.0, 50.0, 1500.0, 1e5, 1e7:
        log_normalizer, length = exact(kappa)
        assert float(vmf.log_normalizer(dim, kappa)) == pytest.approx(log_normalizer, rel=1e-10)
        assert float(vmf.mean_length(dim, kappa)) == pytest.approx(length, rel=1e-10, abs=0)
        if length < 0.9999:
            assert float(vmf.concentration(dim, length)) == pytest.approx(kappa, rel=1e-10, abs=0)


def test_the_expected_norm_and_divergence_match_simulation():
    rng, n = np.random.default_rng(0), 200_000
    means, gamma, alpha = np.array([[1, 0, 0], [0.6, 0.8, 0]]), np.array([2.0, 3.0]), np.array([1.0, 0.5])
    topics = np.stack([vonmises_fisher(mean, 10).rvs(n, random_state=rng) for mean in means], axis=1)
    mixtures = (rng.dirichlet(gamma, n)[..., None] * topics).sum(1)
    document, a = np.array([2, 2, 1]) / 3, vmf.mean_length(3, 10.0)[None]
    products = sam_bound.topic_products(torch.tensor(means @ means.T)[None], a)
    cosine, _ = sam_bound.expected_cosine(
        torch.tensor(gamma)[None, None], torch.tensor(means @ document)[None, None], products, a
    )
    assert float(cosine) == pytest.approx(
        mixtures.mean(0) @ document / np.sqrt((mixtures**2).sum(1).mean()), rel=2e-3
    )
    exact = torch.distributions.kl_divergence(
        *(torch.distributions.Dirichlet(torch.tensor(each)) for each in (gamma, alpha))
    )
    assert float(
        sam_bound.divergence(torch.tensor(gamma)[None, None], torch.tensor(alpha)[None])
    ) == pytest.approx(float(exact))


def test_autograd_agrees_with_the_hand_derived_gradients():
    corpus, model = planted(40).corpus, SAM(3, alpha=0.7, random_state=0, device="cpu", batch_size=200)
    algorithm = algorithm_of(model, corpus)
    state, _ = algorithm.step(algorithm.init(), 1)
    topics, gamma = state.model.topics[0].double().numpy(), torch.cat(state.gamma, 1)[0].double().numpy()
    documents, a, kappa = TfidfTransformer().fit_transform(corpus.counts).toarray(), 0.95, 1500
    projections, products = documents @ topics.T, np.where(np.eye(3), 1, a**2 * topics @ topics.T)
    total = gamma.sum(1, keepdims=True)
    norm = total + ((gamma @ products) * gamma).sum(1, keepdims=True)
    root = np.sqrt(norm / (total * (total + 1)))
    rho = a * (gamma * projections).sum(1, keepdims=True) / (total * root)

    slope = a * projections / (total * root) - rho * (
        (0.5 + gamma @ products) / norm + 1 / (2 * total) - 1 / (2 * (total + 1))
    )
    by_hand = gamma * (
        kappa * slope - (gamma - 0.7) * polygamma(1, gamma) + (total - 2.1) * polygamma(1, total)
    )
    hyper = sam_bound.Hyper(
        *(torch.tensor(each, dtype=torch.float64) for each in ([[0.7] * 3], [kappa], [a]))
    )
    _, gradient = value_and_gradient(
        *(torch.tensor(each)[None] for each in (gamma, projections, products)), hyper
    )
    assert gradient[0].numpy() == pytest.approx(by_hand, abs=1e-9)

    pull = algorithm.xi * a * algorithm.a0 * state.model.mean.numpy()
    coupling = (kappa * a**2 * rho / norm * gamma).T @ gamma * (1 - np.eye(3))
    by_hand = (kappa * a * gamma / (total * root)).T @ documents + pull - coupling @ topics
    assert algorithm.slope(state).gradient[0].numpy() == pytest.approx(
        by_hand, abs=1e-5 * np.abs(by_hand).max()
    )


@pytest.mark.parametrize(
    "settings",
    [{}, {"positive": True}, {"weighting": "tf", "alpha": 0.1}, {"learn": ["alpha", "xi", "kappa", "mean"]}],
    ids=str,
)
@pytest.mark.parametrize("device", DEVICES)
def test_the_bound_never_falls(device, settings):
    model = SAM(5, max_iter=40, tol=0, n_chains=2, random_state=0, device=device, **settings).fit(
        planted(n_words=300).corpus
    )
    for chain in model.chains_:
        assert (
            np.diff(chain.history_).min() > -2e-6 * abs(chain.history_[-1])
            and chain.history_[-1] > chain.history_[0]
        )
    assert (model.components_.min() >= 0) == model.positive
    assert (model.kappa_ != 1500) == bool(model.learn)


def spherical_documents(rng, directions, kappa):
    return np.concatenate(
        [
            vonmises_fisher(each / np.linalg.norm(each), kappa).rvs(1, random_state=rng).reshape(1, -1)
            for each in directions
        ]
    )


@pytest.mark.parametrize("device", DEVICES)
def test_planted_signed_topics_are_recovered(device):
    rng = np.random.default_rng(0)
    topics, theta = rng.standard_normal((5, 200)), rng.dirichlet([0.3] * 5, 1000)
    topics /= np.linalg.norm(topics, axis=1, keepdims=True)
    documents = spherical_documents(rng, theta @ topics, 1000)
    model = SAM(5, alpha=0.3, kappa=1000, weighting=None, tol=1e-6, random_state=0, device=device).fit(
        documents
    )
    cosines, order = matched_cosines(topics, model.components_)
    assert cosines.min() >= 0.99 and np.abs(model.doc_topic_[:, order] - theta).mean() < 0.03
    assert model.transform(documents) == pytest.approx(model.doc_topic_, abs=1e-6)
    assert model.top_words(1, negative=True) == [[str(row.argmin())] for row in model.components_]


def test_merged_topics_are_reported():
    with pytest.warns(UserWarning, match="merged"):
        SAM(6, topic_certainty=0.02, max_iter=30, random_state=0).fit(planted(n_words=300).corpus)


def test_nothing_of_size_d_by_v_is_made():
    rng, n = np.random.default_rng(0), 200_000  # dense, this would be 160 GB
    counts = sp.csr_matrix((np.ones(2 * n), (np.arange(2 * n) // 2, rng.integers(n, size=2 * n))), (n, n))
    for kind in SAM, MovMF:
        assert kind(2, max_iter=1, random_state=0).fit(Corpus(counts)).doc_topic_.shape == (n, 2)


@pytest.mark.parametrize("device", DEVICES)
def test_movmf_recovers_a_mixture_and_its_likelihood(device):
    rng, means = np.random.default_rng(0), np.eye(8)[:3]
    documents = np.concatenate(
        [
            vonmises_fisher(mean, kappa).rvs(n, random_state=rng)
            for mean, kappa, n in zip(means, (30, 60, 90), (200, 300, 500), strict=True)
        ]
    )
    model = MovMF(3, weighting=None, n_chains=4, max_iter=30, tol=0, random_state=0, device=device).fit(
        documents
    )
    cosines, order = matched_cosines(means, model.components_)
    assert cosines.min() > 0.995
    assert model.kappa_[order] == pytest.approx([30, 60, 90], rel=0.1) and model.weights_[
        order
    ] == pytest.approx([0.2, 0.3, 0.5], abs=0.01)
    parts = zip(model.components_.astype(float), model.kappa_, model.weights_, strict=True)
    density = sum(
        weight * vonmises_fisher(mean / np.linalg.norm(mean), kappa).pdf(documents)
        for mean, kappa, weight in parts
    )
    assert model.history_[-1] == pytest.approx(
        np.log(density * np.pi**4 / 3).sum(), rel=1e-4
    )  # the sphere's area
