"""Calibrated probabilities, their explanations, and sets of labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import pyml
from pyml._uncertainty import ShareCalibration, calibration_sample
from pyml._uncertainty.shares import log_loss


def draw(probabilities, rng):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)


@pytest.fixture
def noisy(rng):
    X = rng.normal(size=(8000, 3))
    chances = special.softmax(X * [3, 1, 0] + [0, 0, -1], axis=1)
    return X, draw(chances, rng), chances


def test_the_curve_that_made_the_labels_is_found(rng):
    truth, shares = (
        ShareCalibration(1.7, 0.05, np.array([0.5, 0, -0.5])),
        rng.dirichlet([0.4] * 3, 30_000),
    )
    found, _ = ShareCalibration.fit(shares, draw(truth(shares), rng), np.ones(30_000))
    assert_allclose(found(shares), truth(shares), atol=0.02)


def test_a_sample_keeps_a_rare_class_and_its_weight():
    codes = (np.arange(200_000) % 1000 == 0).astype(np.intp)
    rows, weights = calibration_sample(200_000, None, codes)
    assert len(rows) < 10_100
    assert_allclose(np.bincount(codes[rows], weights), [199_800, 200], rtol=0.01)


def test_effects_are_carried_by_the_slope_of_the_curve(rng):
    curve, start = ShareCalibration(1.7, 0.05, rng.normal(size=3)), np.array([0.2, 0.3, 0.5])
    steps = 1e-7 * rng.normal(size=(4, 3))
    carried = curve.carry(np.vstack([steps, start]).T[None])[0]
    assert_allclose(carried[:, :4].T, curve(start + steps) - curve(start), rtol=1e-4)


def test_a_forest_comes_closer_to_the_true_chances(noisy):
    X, y, chances = noisy
    raw, model = (
        pyml.RereRandomForest(calibrated=c).fit(X[:3000], y[:3000]) for c in (False, None)
    )
    before, after = (
        special.rel_entr(chances, m.predict_proba(X).clip(1e-6))[3000:].sum() for m in (raw, model)
    )
    assert after < 0.7 * before
    assert model.predict_proba(X).min() > 0
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert_allclose(model.explain(X[:9]).sum(axis=2), model.predict_proba(X[:9]), atol=1e-12)
    assert model.oob_score_ == pytest.approx(model.score(X[3000:], y[3000:]), abs=0.025)
    votes = 100 * raw.predict_proba(X)
    assert_allclose(votes, votes.round(), atol=1e-9)


def test_classes_of_one_row_are_still_told_apart():
    rows = np.arange(100)
    assert pyml.RereRandomForest().fit(rows[:, None], rows).score(rows[:, None], rows) == 1


def test_calibration_needs_out_of_bag_rows(noisy):
    with pytest.raises(ValueError, match="calibrated=True needs out-of-bag rows"):
        pyml.RereRandomForest(calibrated=True, oob_score=False).fit(*noisy[:2])
    with pytest.raises(ValueError, match="calibrated=True needs 50 out-of-bag rows"):
        pyml.RereRandomForest(calibrated=True).fit(noisy[0][:30], noisy[1][:30])


@pytest.mark.parametrize("bootstrap", [True, False])
def test_sets_hold_the_label_as_often_as_asked(bootstrap, noisy):
    X, y, _ = noisy
    labels = np.array(["a", "b", "c"])[y]
    model = pyml.RereRandomForest(bootstrap=bootstrap, max_depth=6).fit(X[:2000], labels[:2000])
    if not bootstrap:
        with pytest.raises(ValueError, match=r"call calibrate\(X, y\)"):
            model.predict_set(X)
        model.calibrate(X[2000:4000], labels[2000:4000])
    for coverage in 0.9, 0.97:
        sets = model.predict_set(X[4000:], coverage)
        assert sets[np.arange(4000), y[4000:]].mean() == pytest.approx(coverage, abs=0.02)
    assert_array_equal(
        model.predict_set(X, 0.01).argmax(axis=1), model.predict_proba(X).argmax(axis=1)
    )


def test_oversampled_rows_keep_the_raw_shares_but_chance_repeats_do_not(noisy):
    X, y, _ = noisy

    def is_raw(X, y):
        models = (pyml.RereRandomForest(20, calibrated=c).fit(X, y) for c in (None, False))
        return np.array_equal(*(model.predict_proba(X) for model in models))

    rows = np.repeat(np.arange(500), np.where(y[:500] == 2, 9, 1))
    assert is_raw(X[rows], y[rows])
    assert not is_raw(X[:500].round(), y[:500])


def test_the_loss_and_its_gradient_where_most_shares_are_zero(rng):
    shares = rng.multinomial(4, np.full(9, 1 / 9), 200) / 4
    codes, weights, point = rng.integers(9, size=200), rng.random(200), rng.normal(size=11)

    def at(point):
        return ShareCalibration(*np.exp(point[:2]).tolist(), point[2:])

    def naive(point):
        return -weights @ np.log(at(point)(shares)[np.arange(200), codes])

    loss, gradient = log_loss(shares, codes.astype(np.intp), weights, at(point))
    assert loss == pytest.approx(naive(point))
    slopes = [(naive(point + step) - naive(point - step)) / 2e-6 for step in 1e-6 * np.eye(11)]
    assert gradient == pytest.approx(slopes, abs=1e-5)
