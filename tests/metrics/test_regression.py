import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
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


def test_deviances_and_pinball_loss(rng):
    y, predicted, weights = rng.gamma(2, size=(3, 50))
    report = RegressionMetrics.compute(y, predicted, sample_weight=weights, power=1.3, quantile=0.8)
    found = report.poisson_deviance, report.tweedie_deviance, report.gamma_deviance
    for value, power in zip(found, (1, 1.3, 2), strict=True):
        halves = [
            quad(lambda t, y, p: (y - t) / t**p, m, a, (a, power))[0]
            for a, m in zip(y, predicted, strict=True)
        ]
        assert value == pytest.approx(2 * np.average(halves, weights=weights))
    misses = np.where(y > predicted, 0.8, -0.2) * (y - predicted)
    assert report.pinball_loss == pytest.approx(np.average(misses, weights=weights))


def test_a_deviance_outside_its_range_is_none():
    report = RegressionMetrics.compute([0, 2, -1], [1, 2, 1], sample_weight=[1, 1, 0])
    assert (report.poisson_deviance, report.gamma_deviance) == (1, None)
    assert RegressionMetrics.compute([1, 2], [0, 2]).poisson_deviance is None


def test_several_quantiles():
    report = RegressionMetrics.compute([0, 0], [[-1, 0, 2], [-1, 0, 2]], quantile=[0.1, 0.5, 0.9])
    assert (report.pinball_loss, report.mse) == (pytest.approx(0.1), 0)


def test_intervals():
    ends = [[0, 2], [0, 2], [3, 4], [0, 4]]
    report = RegressionMetrics.compute([1, 2, 2, 5], [1] * 4, interval=ends, coverage=0.8)
    assert (report.interval_coverage, report.interval_width) == (0.5, 2.25)
    assert report.interval_score == pytest.approx(2.25 + 10 * 0.5)
    with pytest.raises(ValueError, match="lower end first"):
        RegressionMetrics.compute([1], [1], interval=[[2, 0]])
    with pytest.raises(ValueError, match="coverage has no effect"):
        RegressionMetrics.compute([1], [1], coverage=0.5)
