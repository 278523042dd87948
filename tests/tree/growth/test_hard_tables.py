"""Tables on which greedy splits, penalties or rounding go wrong, through the estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from pyml import RereXGboost, RereXGboostRegressor


def regressor(n_rounds=100):
    return RereXGboostRegressor(n_rounds, learning_rate=0.1, n_jobs=1)


def classifier():
    return RereXGboost(100, learning_rate=0.1, n_jobs=1)


def categories(*columns):
    return pd.DataFrame({f"c{i}": pd.Categorical(codes) for i, codes in enumerate(columns)})


@pytest.mark.parametrize(("wild", "n_rounds"), [(1e5, 100), (999_999_999, 200), (1e12, 300)])
@pytest.mark.parametrize("has_number", [False, True])
def test_a_wild_target_does_not_hide_the_levels(wild, n_rounds, has_number, rng):
    codes, effects = rng.integers(0, 30, 10_000), rng.normal(0, 10, 30)
    X, y = categories(codes), effects[codes] + rng.normal(size=10_000)
    y[5] = wild
    if has_number:
        X["x"] = rng.normal(size=10_000)
    assert np.median(abs(regressor(n_rounds).fit(X, y).predict(X) - effects[codes])) < 0.25


@pytest.mark.parametrize("has_number", [False, True])
def test_one_odd_level_among_many(has_number, rng):
    codes, y = rng.integers(1, 200, 20_000), rng.random(20_000) < 0.2
    codes[:86], y[:86] = 0, np.arange(86) < 49
    X = categories(codes)
    if has_number:
        X["x"] = rng.normal(size=20_000)
    rates = pd.Series(classifier().fit(X, y).predict_proba(X)[:, 1]).groupby(codes).mean()
    assert rates[0] > 0.4
    assert rates[1:].std() < 0.015  # their own rates have 0.04


@pytest.mark.parametrize("seed", range(10))
def test_the_parity_of_two_categories(seed):
    a, b = np.random.default_rng(seed).integers(0, 8, (2, 2000))
    X, y = categories(a, b), (a + b) % 2
    assert classifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("shape", "n_used"), [((2, 2), 2), ((2,) * 3, 3), ((2,) * 8, 2), ((8, 8), 2)]
)
@pytest.mark.parametrize(
    "form", [np.transpose, lambda grid: categories(*grid)], ids=["numbers", "levels"]
)
def test_balanced_parity(shape, n_used, form):
    grid = np.indices(shape).reshape(len(shape), -1).repeat(20, axis=1)
    X, y = form(grid), grid[:n_used].sum(axis=0) % 2
    assert classifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("size", [20, 21])
def test_a_product_on_a_symmetric_grid(size):
    X = np.linspace(-1, 1, size)[np.indices((size, size)).reshape(2, -1).T]
    assert regressor().fit(X, X.prod(axis=1)).score(X, X.prod(axis=1)) > 0.999


def test_small_levels_with_clear_effects(rng):
    codes, effects = np.arange(600) // 3, rng.normal(size=200)
    model = regressor().fit(categories(codes), effects[codes] + rng.normal(0, 0.3, 600))
    assert model.score(categories(codes), effects[codes]) > 0.95


@pytest.mark.parametrize(("n_levels", "n_rows"), [(10_000, 200_000), (70_000, 280_000)])
def test_levels_have_no_cap(n_levels, n_rows, rng):
    codes, effects = np.arange(n_rows) % n_levels, rng.normal(size=n_levels)
    model = RereXGboostRegressor(12, learning_rate=0.4, n_jobs=1)
    model.fit(categories(codes), effects[codes] + rng.normal(0, 0.3, n_rows))
    errors = model.predict(categories(np.arange(n_levels))) - effects
    assert max(errors[:1000].std(), errors[-1000:].std()) < 0.3


@pytest.mark.parametrize("n_levels", [30, 1000, 4000])
def test_a_noise_category_is_left_alone_when_nothing_else_remains(n_levels, rng):
    codes, signal = rng.integers(0, n_levels, 8000), rng.integers(0, 3, 8000)
    X, y = categories(codes, signal), signal + rng.normal(size=8000)
    errors = regressor().fit(X[:4000], y[:4000]).predict(X[4000:]) - signal[4000:]
    assert errors.std() < 0.1


@pytest.mark.parametrize("share", [0.5, 0.05])
@pytest.mark.parametrize("n_levels", [300, 10**9])
def test_identifiers_and_rare_events_do_not_pass_for_effects(n_levels, share, rng):
    flag = rng.integers(0, 2, 8000)
    X = categories(flag, rng.integers(0, n_levels, 8000))
    y = rng.random(8000) < share * (0.5 + flag)
    with_noise, without = (
        log_loss(y[4000:], classifier().fit(table[:4000], y[:4000]).predict_proba(table[4000:]))
        for table in (X, X[["c0"]])
    )
    assert with_noise < 1.01 * without


def test_a_long_tail_does_not_pass_for_an_effect(rng):
    signal = rng.integers(0, 3, 6000)
    X, noise = categories(signal, rng.integers(0, 500, 6000)), rng.lognormal(0, 1.3, 6000)
    errors = regressor().fit(X, signal + noise).predict(X) - signal
    assert errors.std() < 0.1 * noise.std()


def test_a_wild_weight_does_not_silence_the_other_rows(rng):
    X, weights = rng.normal(size=(5000, 2)), np.append(1e12, np.ones(4999))
    model = regressor().fit(X, X[:, 0] + rng.normal(0, 0.3, 5000), weights)
    assert np.median(abs(model.predict(X) - X[:, 0])) < 0.06
