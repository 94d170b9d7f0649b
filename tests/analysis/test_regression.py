"""The pooled regression against textbook formulas, written with whole matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import fractional_matrix_power

from torchtopics.analysis.regression import PooledRegression, q_values


def pooled(design, draws, clusters=None, weights=None):
    """Also the other arguments of its questions about all terms."""
    regression = PooledRegression(design, weights)
    sandwich = regression.independent if clusters is None else regression.clustered(clusters)
    for draw in draws:
        regression.add(draw)
    return regression, (np.eye(design.shape[1]), sandwich, np.ones(draws[0].shape[1]))


def fitted(design, *draws, **options):
    regression, asked = pooled(design, draws, **options)
    return regression.intervals(*asked)


@given(st.integers(0, 1000), st.integers(3, 40))
def test_a_mean_gets_students_interval(seed, n):
    values = np.random.default_rng(seed).random((n, 1))
    found, expected = (
        fitted(np.ones((n, 1)), values),
        stats.ttest_1samp(values[:, 0], 0).confidence_interval(),
    )
    assert (found.low.item(), found.high.item()) == pytest.approx(tuple(expected))


@given(st.integers(0, 1000), st.booleans())
def test_the_variance_and_freedom_are_bell_and_mccaffreys(seed, clustered):
    rng = np.random.default_rng(seed)
    x, y = np.column_stack([np.ones(30), rng.normal(size=(30, 2))]), rng.random((30, 1))
    clusters = rng.integers(7, size=30) if clustered else np.arange(30)
    inverse = np.linalg.inv(x.T @ x)
    annihilator = np.eye(30) - x @ inverse @ x.T
    columns = []
    for rows in (clusters == each for each in np.unique(clusters)):
        adjustment = fractional_matrix_power(annihilator[rows][:, rows], -0.5).real
        columns.append(annihilator[:, rows] @ adjustment @ x[rows] @ inverse[1])
    se, values = np.linalg.norm(columns @ y), np.linalg.eigvalsh(np.inner(columns, columns))
    margin = se * stats.t.ppf(0.975, values.sum() ** 2 / (values**2).sum())
    found, slope = fitted(x, y, clusters=clusters), np.linalg.lstsq(x, y)[0][1, 0]
    assert [each[1, 0] for each in found[:4]] == pytest.approx([slope, se, slope - margin, slope + margin])


def test_the_spread_of_the_draws_is_added():
    values = np.random.default_rng(0).random((50, 1))
    found = fitted(np.ones((50, 1)), values - 0.1, values, values + 0.1)
    assert found.se.item() ** 2 == pytest.approx(values.var(ddof=1) / 50 + 4 / 3 * 0.01)


def test_an_effect_that_one_cluster_carries_has_no_interval():
    clusters = np.repeat(np.arange(5), 6)
    design = np.column_stack([np.ones(30), clusters == 0])
    found = fitted(design, np.random.default_rng(0).random((30, 1)), clusters=clusters)
    assert np.isnan(found.low[:, 0]).tolist() == [False, True] and np.isfinite(found.estimate).all()


@given(st.integers(0, 1000))
def test_whole_weights_count_as_copies_in_the_estimate(seed):
    rng = np.random.default_rng(seed)
    x, y = np.column_stack([np.ones(20), rng.normal(size=20)]), rng.random((20, 2))
    weights = rng.integers(1, 5, 20)
    expected = np.linalg.lstsq(x.repeat(weights, axis=0), y.repeat(weights, axis=0))[0]
    found, scaled = fitted(x, y, weights=weights), fitted(x, y, weights=weights / 7)
    assert found.estimate == pytest.approx(expected) and found.se == pytest.approx(scaled.se)


@pytest.mark.parametrize("n_clusters", [15, 600])
def test_the_joint_test_has_its_size_and_finds_an_effect(n_clusters):
    rng, clusters = np.random.default_rng(0), np.arange(600) % n_clusters
    design = np.eye(3)[clusters % 3]
    design[:, 0] = 1
    nulls = rng.normal(size=(n_clusters, 4000))[clusters] + rng.normal(size=(600, 4000))
    regression, (terms, *asked) = pooled(design, [np.c_[nulls, nulls[:, 0] + 4 * design[:, 2]]], clusters)
    p = regression.joint_p(terms[1:], *asked)
    assert 0.03 < (p[:-1] < 0.05).mean() < 0.06 and p[-1] < 0.01
    assert regression.joint_p(terms[1:2], *asked) == pytest.approx(regression.intervals(terms, *asked).p[1])


def test_chains_that_disagree_widen_the_interval_and_are_counted():
    values, regression = np.random.default_rng(0).normal(size=(50, 1)), PooledRegression(np.ones((50, 1)))
    for chain, mean in enumerate([-1, 2, 5]):
        regression.add(values - values.mean() + mean, chain)
    found = regression.intervals(np.eye(1), regression.independent, np.ones(1))
    assert found.se.item() ** 2 == pytest.approx(values.var(ddof=1) / 50 + 4 / 3 * 9)
    assert (found.estimate.item(), found.df.item()) == pytest.approx((2, 2), abs=0.01)
    assert regression.n_agreeing(np.eye(1)).item() == 2


def test_q_values_skip_the_missing_tests():
    found = q_values(np.array([0.01, np.nan, 0.04, 0.03]))
    assert found == pytest.approx([0.03, np.nan, 0.04, 0.04], nan_ok=True)
