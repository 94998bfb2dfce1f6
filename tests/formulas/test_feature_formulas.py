"""The features behind the default tests, against their definitions."""

import numpy as np
import pytest
from scipy import stats

from kernscope.features.axes import Axes, products
from kernscope.features.landmarks import Landmarks
from kernscope.features.scores import NormalScores
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool


def blind(rows, rng):
    return Blind(pool({"x": rows}), rng)


def test_scores_are_standardised_normal_quantiles_of_mid_ranks(rng):
    rows = np.column_stack([rng.standard_cauchy(50), rng.poisson(1.0, 50)])
    expected = stats.zscore(stats.norm.ppf(stats.rankdata(rows, axis=0) / 51))
    np.testing.assert_allclose(NormalScores.fit(blind(rows, rng)).of(rows), expected, atol=1e-5)


def test_components_are_uncorrelated_and_have_unit_variance(rng):
    features = 7 + rng.standard_normal((40, 4)) @ rng.standard_normal((4, 4))
    components = Axes.fit(features, 3).project(features)
    np.testing.assert_allclose(components.T @ components / 40, np.eye(3), atol=1e-9)


def test_products_are_the_features_of_half_the_squared_dot_product(rng):
    rows = rng.standard_normal((6, 4))
    np.testing.assert_allclose(products(rows) @ products(rows).T, (rows @ rows.T) ** 2 / 2, 0, 1e-4)


@pytest.mark.parametrize("dimension", [2, 4])
def test_the_dimension_of_a_flat_sheet_in_many_columns(dimension, rng):
    sheet = np.linalg.qr(rng.standard_normal((12, dimension)))[0].T
    landmarks = Landmarks.fit(blind(rng.random((600, dimension)) @ sheet, rng))[0]
    assert landmarks.dimension == pytest.approx(dimension, rel=0.2)
