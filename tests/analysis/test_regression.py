"""The pooled regression against textbook formulas, written with whole matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import fractional_matrix_power

from torchtopics.analysis.regression import PooledRegression


def fitted(design, *draws, clusters=None):
    regression = PooledRegression(design, clusters)
    for draw in draws:
        regression.add(draw)
    return regression.intervals()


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
    assert [each[1, 0] for each in found] == pytest.approx([slope, se, slope - margin, slope + margin])


def test_the_spread_of_the_draws_is_added():
    values = np.random.default_rng(0).random((50, 1))
    found = fitted(np.ones((50, 1)), values - 0.1, values, values + 0.1)
    assert found.se.item() ** 2 == pytest.approx(values.var(ddof=1) / 50 + 4 / 3 * 0.01)


def test_an_effect_that_one_cluster_carries_has_no_interval():
    clusters = np.repeat(np.arange(5), 6)
    design = np.column_stack([np.ones(30), clusters == 0])
    found = fitted(design, np.random.default_rng(0).random((30, 1)), clusters=clusters)
    assert np.isnan(found.low[:, 0]).tolist() == [False, True] and np.isfinite(found.estimate).all()
