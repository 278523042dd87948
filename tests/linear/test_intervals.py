"""Intervals for new rows, and sets of labels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pyml
from pyml import RereGLM, RereLasso, RereLinearRegression, RereLogisticRegression, RereRidge


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_gives_the_textbook_interval(form, fit_intercept, rng):
    X, Y, new = rng.normal(3, 1, (500, 20)), rng.normal(size=(500, 2)), rng.normal(3, 2, (9, 20))
    rows, new_rows = (sm.add_constant(A) if fit_intercept else A for A in (X, new))
    expected = sm.OLS(Y[:, 1], rows).fit().get_prediction(new_rows).conf_int(obs=True, alpha=0.2)
    model = RereLinearRegression(fit_intercept=fit_intercept)
    assert_allclose(model.fit(form(X), Y).predict_interval(form(new), 0.8)[:, 1], expected)
    assert_allclose(model.fit(X, Y[:, 1], 0.1).predict_interval(new, 0.8), expected)


@pytest.mark.parametrize(
    "model", [RereRidge(0.3), RereLasso(0.1), RereGLM(), RereGLM(lambda2=0.3)], ids=str
)
def test_few_rows_for_each_weight(model, rng):
    hits = []
    for _ in range(30):
        X = rng.normal(size=(600, 40))
        y = X[:, :10].sum(axis=1) / 2 + rng.normal(size=600)
        hits.append(covered(model.fit(X[:100], y[:100]).predict_interval(X[100:]), y[100:]))
    assert np.mean(hits) == pytest.approx(0.9, abs=0.025)


def test_the_width_of_a_glm_follows_its_mean(rng):
    X, exposure = rng.normal(size=(20_000, 2)), rng.uniform(1, 3, 20_000)
    y = rng.gamma(2, exposure * np.exp(X[:, 0]) / 2)
    model = RereGLM("gamma").fit(X[::2], y[::2], exposure=exposure[::2])
    bounds, means = (
        f(X[1::2], exposure=exposure[1::2]) for f in (model.predict_interval, model.predict)
    )
    by_mean = covered(bounds, y[1::2])[means.argsort()]
    assert_allclose(by_mean.reshape(4, -1).mean(axis=1), 0.9, atol=0.03)
    assert np.median((bounds[:, 1] - means) / (means - bounds[:, 0])) > 1.4


def test_a_model_without_spare_rows_needs_calibration(rng):
    X = rng.normal(size=(1500, 200))
    y = X[:, 0] + rng.exponential(size=1500)
    model = RereLinearRegression().fit(X[:50], y[:50])
    with pytest.raises(ValueError, match="calibrate"):
        model.predict_interval(X)
    bounds = model.calibrate(X[50:700], y[50:700]).predict_interval(X[700:])
    assert covered(bounds, y[700:]).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sets_of_labels(n_classes, rng):
    X = rng.normal(size=(6000, 4))
    y = (X[:, :n_classes] + rng.gumbel(size=(6000, n_classes))).argmax(axis=1)
    sets = RereLogisticRegression().fit(X[::2], y[::2]).predict_set(X[1::2])
    assert sets[np.arange(3000), y[1::2]].mean() == pytest.approx(0.9, abs=0.02)


def test_files_keep_them(tmp_path, rng):
    X, path = rng.normal(size=(300, 3)), tmp_path / "model.pyml"
    y = X[:, 0] + rng.normal(size=300)
    for model in RereRidge(), RereGLM():
        pyml.save(model.fit(X, y), path)
        assert_array_equal(pyml.load(path).predict_interval(X), model.predict_interval(X))
    # Each row's own leverage would take the Gram matrix, so a default file has the mean one.
    pyml.save(model := RereLinearRegression().fit(X, y), path)
    assert_allclose(pyml.load(path).predict_interval(X), model.predict_interval(X), atol=0.05)
