"""Offsets past 2**31. This needs 20 GB and some minutes, so it runs only with PYML_HUGE=1."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyml

pytestmark = pytest.mark.skipif(not os.environ.get("PYML_HUGE"), reason="set PYML_HUGE=1")
N_ROWS, N_COLUMNS, N_LAST = 22_000_000, 100, 500_000


@pytest.fixture(scope="module")
def table():
    """The last rows lie wholly past the 2**31st value, and are the only ones of their class."""
    X = np.empty((N_ROWS, N_COLUMNS), np.float32)
    X.reshape(-1, 1000, N_COLUMNS)[:] = np.random.default_rng(0).normal(size=(1000, N_COLUMNS))
    X[-N_LAST:, -1] += 1000
    assert (N_ROWS - N_LAST) * N_COLUMNS > 2**31
    return X, np.arange(N_ROWS) >= N_ROWS - N_LAST


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereLinearRegression(),
        pyml.RereLogisticRegression(lambda2=1),
        pyml.RereXGboostRegressor(1, learning_rate=1, max_depth=1),
        pyml.RereRandomForestRegressor(1, max_depth=1, max_features=None, oob_score=False),
    ],
    ids=str,
)
def test_predictors(model, table):
    X, y = table
    assert_array_equal(model.fit(X, y).predict(X) > 0.5, y)


@pytest.mark.parametrize(
    "model", [pyml.KMeansPlusPlus(2), pyml.GMMClustering(2, covariance_type="diag")], ids=str
)
def test_clusterers(model, table):
    X, y = table
    labels = model.fit(X).labels_
    assert_array_equal(labels == labels[-1], y)


def test_moments_and_components(table):
    X, y = table
    assert_allclose(pyml.ZScoreScaler().fit(X).mean_[-1], X[:, -1].mean(dtype=float))
    assert_array_equal(pyml.RerePCA(1).fit_transform(X)[:, 0] > 500, y)
