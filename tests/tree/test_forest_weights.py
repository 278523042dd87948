"""Only the ratios of weights matter to a forest, and they do matter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml import RereRandomForest, RereRandomForestRegressor
from pyml.datasets import load_concrete
from pyml.tree._bagging.bootstrap import RowSampler


@pytest.fixture
def concrete(rng):
    X, y = load_concrete(return_X_y=True)
    order = rng.permutation(len(y))
    return X[order[:700]], y[order[:700]], X[order[700:]], y[order[700:]]


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("factor", [1e-90, 1 / 7, 1000, 3e80])
def test_a_common_factor_changes_no_bit(bootstrap, factor, concrete, rng):
    X, y, held, _ = concrete
    model = RereRandomForestRegressor(5, bootstrap=bootstrap, min_samples_leaf=3)

    def predict(weights):
        return model.fit(X, y, weights).predict(held)

    assert_array_equal(predict(np.full(700, factor)), predict(None))
    for weights in rng.lognormal(size=700), rng.integers(0, 2049, 700):
        assert_array_equal(predict(factor * weights), predict(weights))


def test_weights_rescaled_in_float32_give_the_same_forest(concrete, rng):
    X, y, held, _ = concrete
    weights, model = rng.lognormal(size=700).astype(np.float32), RereRandomForest(5)
    expected = model.fit(X, y > 35, weights).predict_proba(held)
    assert_array_equal(model.fit(X, y > 35, weights / weights.sum()).predict_proba(held), expected)


def test_survey_weights_cost_little(concrete, rng):
    X, y, *held = concrete
    plain = RereRandomForestRegressor(40).fit(X, y)
    weighted = RereRandomForestRegressor(40).fit(X, y, 5000 * rng.lognormal(size=700))
    assert weighted.score(*held) > plain.score(*held) - 0.05
    assert weighted.oob_score_ == pytest.approx(weighted.score(*held), abs=0.06)


def test_one_wild_weight_leaves_the_other_rows_their_say(concrete):
    X, y, *held = concrete
    model = RereRandomForestRegressor(40, min_samples_leaf=2)
    assert model.fit(X, y, np.append(1e6, np.ones(699))).score(*held) > 0.85


def test_balanced_classes_shift_predictions_and_stay_out_of_bag(rng):
    X = rng.normal(size=(30_000, 5))
    y = rng.random(30_000) < 1 / (1 + np.exp(5.5 - 1.5 * X[:, 0]))
    model = RereRandomForest(class_weight="balanced").fit(X[:10_000], y[:10_000])
    hits = model.predict(X[10_000:]) == y[10_000:]
    balanced_accuracy = (hits[y[10_000:]].mean() + hits[~y[10_000:]].mean()) / 2
    assert balanced_accuracy > 0.7
    assert model.oob_score_ == pytest.approx(balanced_accuracy, abs=0.06)
    votes = model.set_params(n_estimators=1).fit(X, y).oob_decision_function_[:, 0]
    assert_allclose([np.isfinite(votes[y == k]).mean() for k in (0, 1)], 1 / np.e, atol=0.07)


def test_on_noise_a_heavier_class_is_predicted_ever_more_often(rng):
    X, new, y = rng.normal(size=(2000, 4)), rng.normal(size=(2000, 4)), rng.random(2000) < 0.1
    shares = [
        RereRandomForest(50, class_weight={True: factor}).fit(X, y).predict(new).mean()
        for factor in (1, 9, 10_000)
    ]
    assert_allclose(shares, [0, 0.5, 1], atol=0.15)


def test_a_huge_class_weight_does_not_erase_a_class_that_stands_apart(rng):
    y = np.arange(2000) % 2
    X = rng.normal(size=(2000, 3)) + 8 * y[:, None]
    assert RereRandomForest(class_weight={1: 1e4}).fit(X[:1000], y[:1000]).score(X, y) > 0.99


@pytest.mark.parametrize("factor", [10, 100])
def test_on_noise_the_prediction_is_near_the_weighted_mean(factor, rng):
    X, y = rng.normal(size=(2000, 3)), rng.normal(size=2000)
    weights = np.where(y > 1, factor, 1)
    predictions = RereRandomForestRegressor(30).fit(X, y, weights).predict(rng.normal(size=X.shape))
    assert predictions.mean() == pytest.approx(np.average(y, weights=weights), abs=0.2)


def test_a_row_weighs_on_average_what_it_was_given():
    weights = np.repeat([1.0, 0.25, 1e-4], 100)
    sampler = RowSampler(np.zeros(300), weights, False, True)
    draw = sampler.draw(np.arange(400, dtype=np.uint64))
    means = np.mean(draw.weights / draw.units[:, None], axis=0).reshape(3, 100)
    assert_allclose(means.mean(axis=1), weights[::100] / weights.mean(), rtol=0.07)
