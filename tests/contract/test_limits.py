"""A request that cannot fit is refused before it takes any memory to speak of."""

import numpy as np
import pytest
from scipy import sparse

import pyml
from tests.support import peak_bytes

MANY = np.arange(100_000)
TALL, WIDE = MANY[:, None] / 7, np.eye(4, 100_000)


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (pyml.RereLogisticRegression(), TALL, "100,000 classes"),
        (pyml.RereLinearSVM(), TALL, "100,000 classes"),
        (pyml.RereRandomForest(), TALL, "100,000 classes"),
        (pyml.RereXGboost(), TALL, "100,000 classes"),
        (pyml.EnsembleClassifier(), TALL, "100,000 classes"),
        (pyml.RereRandomForestRegressor(10**9), TALL, "n_estimators"),
        (pyml.RereXGboostRegressor(10**9), TALL, "n_estimators"),
        (pyml.KMeansPlusPlus(10**6), TALL, "only 100,000 rows"),
        (pyml.GaussianMixtureModel(10**6), TALL, "n_components"),
        (pyml.GaussianMixtureModel(2), WIDE, "100,000 columns"),
        (pyml.RerePCA(), sparse.eye(100_000, format="csr"), "lower n_components"),
        (pyml.RereTSNE(perplexity=10**4), TALL, "30,000 neighbours"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_refused_at_once(model, X, cause):
    def refused():
        with pytest.raises(ValueError, match=cause):
            model.fit(X, MANY[: X.shape[0]])

    assert peak_bytes(refused) < 50e6


@pytest.mark.parametrize("model", [pyml.MeanRangeScaler(), pyml.ZScoreScaler()], ids=str)
def test_a_spread_whose_squares_vanish(model):
    with pytest.raises(ValueError, match=r"Column 1 .* too small to square"):
        model.fit([[0, 0], [1, 5e-324], [2, -5e-324]])


def test_the_encoder_takes_any_range():
    X = np.array([[1e308, 1e-300], [-1e308, -1e-300]])
    np.testing.assert_allclose(pyml.TableEncoder(rescale=True).fit_transform(X), np.sign(X))
