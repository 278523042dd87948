import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from pyml import RegressionMetrics

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("shape", [(50,), (50, 3)])
def test_against_scikit_learn(shape, rng):
    actual, predicted = rng.normal(size=(2, *shape))
    weights = rng.integers(0, 3, 50)
    ours = RegressionMetrics.compute(actual, predicted, sample_weight=weights)
    peers = [
        "mean_squared_error",
        "mean_absolute_error",
        "mean_absolute_percentage_error",
        "r2_score",
    ]
    expected = [getattr(metrics, name)(actual, predicted, sample_weight=weights) for name in peers]
    assert_allclose([ours.mse, ours.mae, ours.mean_percentage_error, ours.r2], expected)
    assert ours.rmse**2 == pytest.approx(ours.mse)


def test_edges():
    assert RegressionMetrics.compute([0.1] * 3, [0.1] * 3).r2 == 1
    assert RegressionMetrics.compute([0.1] * 3, [0.2] * 3).r2 == 0
    assert RegressionMetrics.compute([0, 1], [1, 1]).mean_percentage_error == np.inf
    assert RegressionMetrics.compute([0, 1], [0, 2]).mean_percentage_error == 0.5
    assert RegressionMetrics.compute([1e12, 1e12 + 2], [1e12, 1e12 + 1]).r2 == 0.5
    assert RegressionMetrics.compute([1e300, 1, 3], [0, 1, 2], sample_weight=[0, 1, 1]).r2 == 0.5
    with pytest.raises(ValueError, match="y_pred has 1 rows"):
        RegressionMetrics.compute([1, 2], [1])
