import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn import metrics

from pyml import _loss
from pyml._linalg import make_design
from pyml._loss.selection import weighted_quantile

N_ROWS = 300
SMOOTH = [
    _loss.SquaredError(2),
    _loss.Logistic(),
    _loss.Softmax(4),
    _loss.SquaredHinge(2),
    _loss.SquaredHinge(3),
    _loss.Tweedie(1),
    _loss.Tweedie(1.3, 2),
    _loss.Tweedie(2),
]
KINKED = [_loss.Huber([0.5]), _loss.Pinball([0.2, 0.9]), _loss.AbsoluteError(2)]


def losses(some):
    return pytest.mark.parametrize("loss", some, ids=lambda loss: loss.name)


def case(loss, rng):
    shape = N_ROWS, loss.n_outputs
    targets = (
        rng.integers(0, loss.n_classes, N_ROWS) if loss.n_classes else rng.gamma(2, size=shape)
    )
    return targets, rng.normal(size=shape), rng.uniform(0.1, 3, N_ROWS)


def test_values_match_their_definitions(rng):
    y, scores = rng.gamma(2, size=N_ROWS), rng.normal(size=(N_ROWS, 1))
    for power in 1, 1.5, 2:
        deviance = metrics.mean_tweedie_deviance(y, np.exp(scores), power=power)
        assert _loss.Tweedie(power).value(y, scores).mean() == pytest.approx(deviance / 2)
    error = y - scores[:, 0]
    assert_allclose(_loss.SquaredError().value(y, scores), error**2 / 2)
    assert_allclose(_loss.AbsoluteError().value(y, scores), np.abs(error))
    assert_allclose(_loss.Huber(0.7).value(y, scores), special.huber(0.7, error))
    assert_allclose(_loss.Pinball(0.8).value(y, scores), np.maximum(0.8 * error, -0.2 * error))
    for loss in _loss.log_loss(2), _loss.log_loss(3):
        codes, scores, _ = case(loss, rng)
        expected = metrics.log_loss(codes, loss.link.inverse(scores))
        assert loss.value(codes, scores).mean() == pytest.approx(expected)


@losses(SMOOTH + KINKED)
def test_derivatives_match_differences(loss, rng):
    targets, scores, _ = case(loss, rng)
    gradients, curvatures = pickle.loads(pickle.dumps(loss)).derivatives(targets, scores)
    for k, step in enumerate(1e-6 * np.eye(loss.n_outputs)):
        rise = loss.value(targets, scores + step) - loss.value(targets, scores - step)
        assert_allclose(gradients[:, k], rise / 2e-6, atol=1e-6)
        if loss in SMOOTH:
            bend = loss.gradient(targets, scores + step) - loss.gradient(targets, scores - step)
            assert_allclose(curvatures[:, k], bend[:, k] / 2e-6, atol=1e-6)
    assert curvatures.max() <= loss.max_curvature


@losses([loss for loss in SMOOTH + KINKED if loss.name not in ("huber", "squared_hinge")])
def test_no_constant_beats_the_start(loss, rng):
    targets, offsets, weights = case(loss, rng)
    for given, added in (None, 0 * offsets), (offsets, offsets):
        scores = added + loss.start(targets, weights, given)
        least = weights @ loss.value(targets, scores)
        for step in 1e-4 * np.vstack([np.eye(loss.n_outputs), -np.eye(loss.n_outputs)]):
            assert weights @ loss.value(targets, scores + step) > least


@losses(SMOOTH)
def test_a_sweep_sums_the_weighted_loss(loss, rng):
    targets, _, weights = case(loss, rng)
    X, coef = rng.normal(size=(N_ROWS, 3)), rng.normal(size=(loss.n_outputs, 3))
    step = _loss.LossStep(loss, targets, weights)
    total, products, _ = make_design(X, 1, np.zeros(3)).sweep(coef, np.zeros(len(coef)), step)
    gradients, curvatures = loss.derivatives(targets, X @ coef.T)
    values = loss.value(targets, X @ coef.T) + loss.least_value(targets)
    assert total == pytest.approx(weights @ values)
    assert_allclose(products, gradients.T * weights @ X)
    if not loss.is_quadratic:
        assert_allclose(step.row_curvature, weights * curvatures.sum(axis=1), atol=1e-12)


def test_a_users_loss_gets_its_curvature_from_differences(rng):
    codes, scores, _ = case(_loss.Logistic(), rng)
    own = _loss.GradientAdapter(
        lambda y, f: np.logaddexp(0, f) - y * f, lambda y, f: special.expit(f) - y, _loss.Logistic()
    )
    assert_allclose(own.value(codes, scores), _loss.Logistic().value(codes, scores))
    assert_allclose(own.derivatives(codes, scores), _loss.Logistic().derivatives(codes, scores))


def test_a_target_out_of_range_is_named():
    with pytest.raises(ValueError, match="gamma loss needs y to be above 0, but row 1 has 0"):
        _loss.Tweedie(2).check_targets(np.array([1.0, 0.0]))


@pytest.mark.parametrize("share", [1e-9, 0.3, 0.5, 1])
def test_weighted_quantiles(share, rng):
    values, weights = rng.integers(0, 50, N_ROWS) * 1.0, rng.integers(1, 5, N_ROWS) * 1.0
    expected = np.quantile(values, share, weights=weights, method="inverted_cdf")
    assert weighted_quantile(values, weights, share) == expected


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
def test_a_poisson_mean_is_exact_over_the_whole_range_of_floats():
    scores = np.r_[np.linspace(-740, 709.7, 1001), np.nan, -np.inf][:, None]
    means = _loss.Tweedie(1).derivatives(np.zeros(len(scores)), scores)[0]
    assert_allclose(means, np.exp(scores), rtol=1e-15, atol=1e-322)


def test_a_zero_amount_costs_nothing_at_a_vanishing_mean():
    targets, scores = np.zeros(1), np.array([[-1e9]])
    assert _loss.Tweedie(1.5).value(targets, scores) == 0
    assert not np.any(_loss.Tweedie(1.5).derivatives(targets, scores))
