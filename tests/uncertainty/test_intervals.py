"""Intervals against the known quantiles of simulated errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import pyml
from pyml._data import Columns
from pyml._uncertainty import Estimate, Intervals
from pyml._uncertainty.quantiles import quantile_at, quantile_table
from pyml._uncertainty.scale import RIDGES, _ridge


def fitted(X, predictions, y, weights=None, declared=None):
    """A function from new rows and their predictions to their bounds."""
    columns = Columns.learn(X, declared)
    intervals = Intervals.fit(
        columns, Estimate(columns.encode(X), predictions[:, None]), y, weights
    )

    def bounds(X, predictions, coverage=0.9):
        return intervals.bounds(Estimate(columns.encode(X), predictions[:, None]), coverage)[:, 0]

    return bounds


def covered(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def test_the_ith_of_n_scores_has_the_level_i_over_n_plus_one():
    table = quantile_table(np.arange(99.0, 0, -1), np.full(99, 7.0))
    assert_allclose([quantile_at(table, p) for p in (0.05, 0.5, 0.9)], [5, 50, 90], atol=0.1)


def test_left_out_fits_are_those_of_refits(rng):
    design, weights = rng.normal(size=(3, 30)), rng.uniform(0.5, 2, 30)
    targets = design[0] + rng.normal(size=30)

    def refits(ridge):
        for row in range(30):
            weighted = design * np.where(np.arange(30) == row, 0, weights)
            gram = weighted @ design.T + ridge * np.eye(3)
            yield design[:, row] @ np.linalg.solve(gram, weighted @ targets)

    fits = [np.fromiter(refits(ridge), float) for ridge in RIDGES]
    best = min(fits, key=lambda fit: weights @ (targets - fit) ** 2)
    assert_allclose(_ridge(design, targets, weights)[1], best)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_skewed_errors_give_their_own_quantiles(coverage, rng):
    X, predictions = rng.normal(size=(20_000, 3)), rng.normal(size=20_000)
    bounds = fitted(X, predictions, predictions + rng.exponential(size=20_000) - 1)
    ends = (bounds(X, predictions, coverage) - predictions[:, None]).mean(axis=0)
    assert_allclose(ends + 1, stats.expon.interval(coverage), rtol=0.1, atol=0.03)


def test_the_width_follows_columns_that_the_prediction_ignores(rng):
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 9000), "site": rng.choice(list("abc"), 9000)})
    X.loc[::10, "x"], X["noise"] = np.nan, rng.normal(size=9000)
    deviations = (np.exp(X["x"].fillna(1.2)) * np.where(X["site"] == "b", 3, 1)).to_numpy()
    predictions = rng.normal(size=9000)
    bounds = fitted(X, predictions, predictions + rng.normal(0, deviations))(X, predictions)
    assert np.std(np.log(np.ptp(bounds, axis=1) / deviations)) < 0.15
    assert np.mean(np.ptp(bounds, axis=1) / deviations) == pytest.approx(3.29, rel=0.07)


def test_few_rows_and_many_idle_columns_still_cover(rng):
    new, shares = rng.normal(size=(500, 31)), []
    for _ in range(15):
        X = rng.normal(size=(120, 31))
        bounds = fitted(X, X[:, 0], X[:, 0] + rng.normal(size=120))(new, new[:, 0])
        shares.append(np.diff(stats.norm.cdf(bounds - new[:, :1])).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.02)


def test_weights_say_which_rows_are_to_be_covered(rng):
    X, errors = rng.normal(size=(4000, 1)), rng.normal(0, np.resize([1, 10, 1e6], 4000))
    weights, zeros = np.resize([1, 1e-3, 0], 4000), np.zeros(4000)
    bounds = fitted(X, zeros, errors, weights)(X, zeros)
    assert_allclose(bounds.mean(axis=0), [-1.645, 1.645], atol=0.15)
    assert_allclose(fitted(X, zeros, errors, 1e50 * weights)(X, zeros), bounds, rtol=1e-7)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(unit, rng):
    X = rng.normal(size=(500, 2))
    y = X[:, 0] + rng.normal(0, np.exp(X[:, 1]))
    scaled = fitted(unit * X, unit * X[:, 0], unit * y)(unit * X, unit * X[:, 0])
    assert_allclose(scaled / unit, fitted(X, X[:, 0], y)(X, X[:, 0]), atol=1e-7)


@pytest.fixture
def counts(rng):
    X = rng.uniform(-2, 2, (7000, 3))
    return X, rng.gamma(2, np.exp(X[:, 0]))


def test_a_forest_covers_each_quarter_of_its_predictions(counts):
    X, y = counts
    model = pyml.RereRandomForestRegressor(50).fit(X[:3000], y[:3000])
    bounds = model.predict_interval(X[3000:])
    hits = covered(bounds, y[3000:])[np.argsort(model.predict(X[3000:]))]
    assert hits.mean() == pytest.approx(0.9, abs=0.02)
    assert_allclose(hits.reshape(4, -1).mean(axis=1), 0.9, atol=0.05)
    assert bounds.min() >= 0
    assert_array_equal(model.predict_interval(X[3000:3001]), bounds[:1])
    assert (np.abs(model.predict_interval(X[3000:], 0.5) - bounds).sum(axis=1) > 0).all()


def test_several_targets_have_an_interval_each(counts):
    X, y = counts[0], np.column_stack([counts[1], -1e6 * np.log(counts[1])])
    bounds = pyml.RereRandomForestRegressor(30).fit(X[:2000], y[:2000]).predict_interval(X[2000:])
    assert_allclose(covered(bounds, y[2000:]).mean(axis=0), 0.9, atol=0.025)


def test_a_model_without_held_out_errors_is_calibrated_on_given_rows(counts):
    X, y = counts
    model = pyml.RereRandomForestRegressor(5, bootstrap=False).fit(X[:1000], y[:1000])
    with pytest.raises(ValueError, match=r"call calibrate\(X, y\)"):
        model.predict_interval(X)
    before, bounds = (
        model.predict(X),
        model.calibrate(X[1000:4000], y[1000:4000]).predict_interval(X),
    )
    assert covered(bounds, y)[4000:].mean() == pytest.approx(0.9, abs=0.02)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(("coverage", "cause"), [(0, "coverage"), (1, "below 1"), (0.99, "199")])
def test_a_coverage_that_cannot_be_met_is_refused(coverage, cause, counts):
    model = pyml.RereRandomForestRegressor().fit(counts[0][:50], counts[1][:50])
    with pytest.raises(ValueError, match=cause):
        model.predict_interval(counts[0], coverage)


def test_a_constant_target_has_no_width(counts):
    model = pyml.RereRandomForestRegressor(20).fit(counts[0][:200], np.full(200, 3))
    assert_array_equal(model.predict_interval(counts[0][:2]), [[3, 3], [3, 3]])


def test_a_file_keeps_the_intervals_and_the_levels_that_shape_them(rng, tmp_path):
    X = pd.DataFrame({"x": rng.random(3000), "site": rng.choice(["calm", "wild"], 3000)})
    X.loc[:2, "site"] = "rare"
    y = 100 * (X["x"] > 0.5) + rng.normal(0, np.where(X["site"] == "wild", 3, 1))
    model = pyml.RereRandomForestRegressor(20, max_depth=1).fit(X, y)
    pyml.save(model, tmp_path / "model.pyml")
    loaded = pyml.load(tmp_path / "model.pyml")
    assert sorted(loaded.categories_[1]) == ["calm", "wild"]
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_copy_of_a_row_does_not_vouch_for_it(form, counts):
    X, y = counts
    model = pyml.RereRandomForestRegressor().fit(form(X[:700].repeat(3, axis=0)), y[:700].repeat(3))
    assert covered(model.predict_interval(X), y)[700:].mean() == pytest.approx(0.9, abs=0.04)
