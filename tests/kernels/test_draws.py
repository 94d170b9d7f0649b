"""Random numbers, and gamma and Dirichlet draws, against their distributions."""

import numpy as np
import pytest
import torch
from scipy import special, stats

from tests.support import BACKENDS, make_ops
from torchtopics.core.ops.dirichlet import reference
from torchtopics.core.ops.random.reference import make_keys, threefry, to_uniform, uniform

SHAPES = [0.001, 0.01, 0.3, 0.99, 1.0, 1.01, 2.5, 100.0, 1e4, 1e6]


def test_threefry_gives_the_published_answer():
    zero = torch.zeros(1, dtype=torch.int32)
    assert [int(word) & 0xFFFFFFFF for word in threefry(zero, zero, zero, zero)] == [0x9D1C5EC6, 0x8BD50731]


def test_uniform_numbers_are_open_at_both_ends_and_independent():
    ends = to_uniform(torch.tensor([0, -1], dtype=torch.int32))
    assert 0 < ends[0] < 1e-7 and 1 - 1e-7 < ends[1] < 1
    u = uniform(make_keys(0, 2, 1)[0], torch.arange(300)[:, None], torch.arange(300)).numpy()
    assert stats.kstest(u.ravel(), "uniform").pvalue > 1e-3
    for first, second in (u[0], u[1]), (u[0, 1:], u[0, :-1]), (u[0, :, 1:], u[0, :, :-1]):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.012


def split_shape(ops, shapes, n_chains, n_rows):
    """The shapes as whole counts plus a prior."""
    whole = np.maximum(np.ceil(shapes) - 1, 0)
    counts = ops.zeros((n_chains, n_rows, ops.width(len(shapes))), torch.int32)
    counts[..., : len(shapes)] = torch.tensor(whole)
    return counts, ops.pad(torch.tensor(shapes - whole).expand(n_chains, -1))


@pytest.mark.parametrize("where", BACKENDS)
def test_gamma_draws_have_their_distribution(where):
    ops, n = make_ops(where), 16_000
    counts, prior = split_shape(ops, np.array(SHAPES), 1, n)
    arguments = (
        counts,
        prior[:, None],
        torch.arange(n, dtype=torch.int32, device=ops.device),
        make_keys(3, 1, 1)[0].to(ops.device),
        0,
    )
    out, floor = ops.zeros(counts.shape), -np.inf
    if ops.name == "numba":
        from torchtopics.core.ops.dirichlet.numba_kernel import draw_gamma

        draw_gamma(ops.draw_topics.args[0], *arguments, out)
        out, floor = out.double().log(), -55.0  # it flushes what is smaller
    else:
        getattr(ops.draw_topics, "keywords", {}).get("log_gamma", reference.log_gamma)(*arguments, out)

    for shape, logs in zip(SHAPES, out[0].T.double().cpu().numpy(), strict=False):

        def cdf(x, shape=shape):
            return np.where(
                x < -50,
                np.exp(np.minimum(shape * x - special.gammaln(shape + 1), 0)),
                special.gammainc(shape, np.exp(x)),
            )

        kept, below = logs[logs > floor], float(cdf(np.array(floor)))
        assert stats.binomtest(n - len(kept), n, below).pvalue > 1e-4, shape
        assert stats.kstest((cdf(kept) - below) / (1 - below), "uniform").pvalue > 1e-4, shape


@pytest.mark.parametrize("where", BACKENDS)
def test_dirichlet_draws_have_beta_marginals(where):
    ops, n = make_ops(where), 4000
    counts, prior = split_shape(ops, np.array(SHAPES), n, 3)
    topics = ops.empty_topics(n, 3, len(SHAPES))
    ops.draw_topics(counts, prior, make_keys(4, n, 1)[0].to(ops.device), topics)
    phi = (topics.weights * topics.scale[:, None]).double().cpu().numpy()
    assert phi[..., : len(SHAPES)].sum(1) == pytest.approx(1, abs=1e-5)
    assert not phi[..., len(SHAPES) :].any()
    for k, shape in enumerate(SHAPES):
        marginal = stats.beta(shape, 2 * shape)
        edges = [-1, 1e-6, 0.5, 1 - 1e-4, 2] if shape < 0.1 else [-1, *marginal.ppf(np.arange(1, 10) / 10), 2]
        assert (
            stats.chisquare(np.histogram(phi[:, 0, k], edges)[0], n * np.diff(marginal.cdf(edges))).pvalue
            > 1e-4
        ), shape


def test_the_fixed_shape_retries_of_the_gpu_give_the_same_draws(monkeypatch):
    counts, prior = torch.zeros((2, 500, 3), dtype=torch.int32), torch.tensor([[[0.01, 0.8, 1.0]]] * 2)
    arguments = counts, prior, torch.arange(500, dtype=torch.int32), make_keys(0, 2, 1)[0], 0
    exact, fixed = torch.empty(2, 2, 500, 3)
    reference.log_gamma(*arguments, exact)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    reference.log_gamma(*arguments, fixed)
    assert torch.isfinite(fixed).all()
    torch.testing.assert_close(fixed, exact)
