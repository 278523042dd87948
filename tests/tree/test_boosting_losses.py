from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import pyml

plain = partial(pyml.RereXGboostRegressor, n_estimators=100, learning_rate=0.1)
FLAGS = np.arange(2000)[:, None] % 2


class Custom(pyml.XGBoostLossFunction):
    def __init__(self, loss, gradient, hessian):
        self.loss, self.gradient, self.hessian = loss, gradient, hessian

    def compute_loss(self, predictions, targets):
        return self.loss(predictions, targets)

    def compute_gradient(self, predictions, targets):
        return self.gradient(predictions, targets)

    def compute_hessian(self, predictions, targets):
        return self.hessian(predictions, targets)


GAMMA = Custom(
    lambda f, y: f + y * np.exp(-f), lambda f, y: 1 - y * np.exp(-f), lambda f, y: y * np.exp(-f)
)
TWEEDIE = Custom(
    lambda f, y: 2 * np.exp(f / 2) + 2 * y * np.exp(-f / 2),
    lambda f, y: np.exp(f / 2) - y * np.exp(-f / 2),
    lambda f, y: (np.exp(f / 2) + y * np.exp(-f / 2)) / 2,
)


@pytest.fixture
def amounts(rng):
    return rng.gamma(2, np.where(FLAGS[:, 0], 500, 0.5))


@pytest.mark.parametrize(
    ("options", "statistic"),
    [
        ({"loss": "poisson"}, np.mean),
        ({"loss": "gamma"}, np.mean),
        ({"loss": "tweedie", "power": 1.2}, np.mean),
        ({"loss": "absolute_error"}, np.median),
        ({"loss": "quantile", "quantile": 0.9}, partial(np.quantile, q=0.9)),
    ],
    ids=["poisson", "gamma", "tweedie", "absolute error", "quantile"],
)
def test_each_loss_finds_its_statistic_in_any_units(options, statistic, amounts):
    expected = [statistic(amounts[::2]), statistic(amounts[1::2])]
    for unit in 1, 1e-6, 1e30:
        model = plain(learning_rate=0.5, **options).fit(FLAGS, unit * amounts)
        assert_allclose(model.predict([[0], [1]]) / unit, expected, rtol=0.01)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma", "huber"])
def test_the_units_of_y_change_nothing(loss, rng):
    X = rng.normal(size=(500, 2))
    y = 1 + rng.poisson(np.exp(X[:, 0]))
    small, usual = (plain(n_estimators=5, loss=loss).fit(X, y * unit) for unit in (2.0**-20, 1))
    assert_allclose(small.predict(X) * 2**20, usual.predict(X), rtol=1e-6)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_huber_reaches_a_far_group(noise, rng):
    X = 1 * (np.arange(1000)[:, None] % 10 == 0)
    y = 1000 * X[:, 0] + noise * rng.normal(size=1000)
    assert_allclose(plain(loss="huber").fit(X, y).predict([[0], [1]]), [0, 1000], atol=0.1)


def test_huber_with_a_tiny_delta_learns_and_resists_outliers(rng):
    X = rng.random((1000, 1))
    y = np.where(np.arange(1000) % 100, 1e6 * X[:, 0], 1e12)
    model = plain(loss="huber", huber_delta=1, min_samples_leaf=5).fit(X, y)
    assert model.score(X, 1e6 * X[:, 0]) > 0.999


def test_huber_with_a_huge_delta_is_least_squares(amounts):
    model = plain(n_estimators=1, learning_rate=1, reg_lambda=0, loss="huber", huber_delta=1e9)
    means = amounts[::2].mean(), amounts[1::2].mean()
    # The leaves sum gradients of about 1000 in fixed point.
    assert_allclose(model.fit(FLAGS, amounts).predict([[0], [1]]), means, atol=1e-4)


@pytest.mark.parametrize("loss", [GAMMA, TWEEDIE])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_custom_loss_on_the_log_scale_learns(loss, unit, amounts):
    scores = plain(loss=loss, learning_rate=0.5).fit(FLAGS, unit * amounts).predict([[0], [1]])
    assert_allclose(np.exp(scores) / unit, [amounts[::2].mean(), amounts[1::2].mean()], rtol=0.01)


@pytest.mark.parametrize("loss", ["gamma", GAMMA])
def test_one_wild_amount_does_not_stop_the_others_from_being_learned(loss):
    X = np.arange(2000)[:, None] // 500
    y = np.append(1e15, 1.0 + X[1:, 0])
    assert_allclose(plain(loss=loss).fit(X, y).predict_raw([[1], [3]]), np.log([2, 4]), atol=0.01)


def test_a_zero_hessian_is_named(amounts):
    loss = Custom(lambda f, y: np.abs(f - y), lambda f, y: np.sign(f - y), lambda f, y: 0 * f)
    with pytest.raises(ValueError, match="compute_hessian is zero in every row"):
        plain(loss=loss).fit(FLAGS, amounts)


def test_a_target_out_of_range_is_named_unless_it_has_no_weight(amounts):
    amounts[[3, 7]] = -1
    weights = 1 * (np.arange(2000) != 3)
    with pytest.raises(ValueError, match="y to be at least 0, but row 7 has -1"):
        plain(loss="poisson").fit(FLAGS, amounts, weights)


def test_exposure_gives_rates(rng):
    exposure = rng.uniform(0.1, 1, 2000) * np.where(FLAGS[:, 0], 1, 20)
    counts = rng.poisson(exposure * np.where(FLAGS[:, 0], 3, 0.5))
    held = {"eval_set": (FLAGS, counts), "eval_exposure": exposure}
    model = plain(loss="poisson").fit(FLAGS, counts, exposure=exposure, **held)
    rates = np.array([counts[k::2].sum() / exposure[k::2].sum() for k in (0, 1)])
    assert_allclose(model.predict([[0], [1]]), rates, rtol=1e-3)
    assert_allclose(model.predict([[0], [1]], exposure=[0, 2]), [0, 2] * rates, rtol=1e-3)
    assert_allclose(model.predict_raw([[0], [1]]), np.log(rates), atol=1e-3)
    assert_allclose(model.validation_loss_history_, model.train_loss_history_)
    with pytest.raises(ValueError, match="Give eval_exposure"):
        model.fit(FLAGS, counts, exposure=exposure, eval_set=(FLAGS, counts))
    with pytest.raises(ValueError, match="exposure is 0 in row 0"):
        model.fit(FLAGS, counts, exposure=np.arange(2000))
    with pytest.raises(ValueError, match="exposure needs a log link"):
        plain().fit(FLAGS, counts, exposure=exposure)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "quantile"])
def test_an_offset_is_taken_off_the_target(loss, amounts, rng):
    offset, model = rng.normal(size=2000), plain(n_estimators=5, loss=loss)
    expected = model.fit(FLAGS, amounts - offset).predict(FLAGS) + offset
    assert_allclose(
        model.fit(FLAGS, amounts, offset=offset).predict(FLAGS, offset=offset), expected
    )


def test_an_offset_is_added_to_the_log_odds(rng):
    offset = rng.normal(3, 2, 2000)
    y = rng.random(2000) < special.expit(offset - 4 + 2 * FLAGS[:, 0])
    model = pyml.RereXGboost(30, learning_rate=0.5).fit(FLAGS, y, offset=offset)
    assert_allclose(model.decision_function([[0], [1]]), [-4, -2], atol=0.25)
    shares = model.predict_proba(FLAGS, offset=offset)[:, 1]
    assert shares.mean() == pytest.approx(y.mean(), abs=1e-4)
    assert_array_equal(model.predict(FLAGS, offset=offset), shares > 0.5)


def test_an_outer_quantile_follows_a_strong_trend(rng):
    X = rng.normal(size=(1000, 2))
    model = plain(loss="quantile", quantile=0.05).fit(X, X[:, 0] + 0.05 * rng.normal(size=1000))
    assert model.score(X, X[:, 0] - 0.05 * 1.645) > 0.97


def test_several_quantiles_never_cross(rng):
    X, quantiles = rng.normal(size=(600, 3)), [0.9, 0.1, 0.55, 0.5]
    y = X[:, 0] + rng.normal(size=600)
    model = plain(n_estimators=30, max_depth=3, loss="quantile", quantile=quantiles).fit(X, y)
    assert_allclose((y[:, None] <= model.predict(X)).mean(axis=0), quantiles, atol=0.04)
    predictions = model.predict(3 * X)
    assert np.diff(predictions[:, np.argsort(quantiles)]).min() >= 0
    assert_allclose(model.explain(3 * X).sum(axis=2), predictions, atol=1e-9)
    assert model.score(X, y) > 0.4


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson"])
def test_several_targets_are_fitted_as_each_alone(loss, rng):
    X = rng.normal(size=(300, 3))
    Y = np.exp(X[:, :2]) * [1e-6, 1e6]
    model = plain(n_estimators=5, loss=loss)
    alone = np.column_stack([model.fit(X, y).predict(X) for y in Y.T])
    assert_allclose(model.fit(X, Y).predict(X), alone, rtol=1e-6)
