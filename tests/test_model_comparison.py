"""Scores other than the default, and several models on the same folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import pyml
from pyml import CrossValidation

validate = CrossValidation.k_fold_cross_validation
FOLDS = KFold(4, shuffle=True, random_state=0)
X, Y = pyml.datasets.load_concrete(return_X_y=True)


@pytest.mark.parametrize(
    "scoring",
    ["neg_root_mean_squared_error", "r2", "roc_auc", "neg_log_loss", "f1_macro", "neg_brier_score"],
)
def test_scikit_learns_names_and_scorers(scoring):
    is_regression = scoring in ("neg_root_mean_squared_error", "r2")
    model, y = (pyml.RereRidge(), Y) if is_regression else (pyml.RereLogisticRegression(), Y > 35)
    expected = cross_val_score(model, X, y, cv=FOLDS, scoring=scoring)
    for form in scoring, metrics.get_scorer(scoring):
        assert_allclose(validate(model, X, y, FOLDS, scoring=form).scores, expected)


def test_a_function_gets_the_weights(rng):
    options = {"sample_weight": rng.lognormal(size=len(Y))}
    named = validate(pyml.RereRidge(), X, Y, scoring="mae", **options)
    own = validate(pyml.RereRidge(), X, Y, scoring=metrics.mean_absolute_error, **options)
    assert_allclose(own.scores, named.scores)
    assert "mean_absolute_error" in str(own)


def test_scores_that_cannot_be_had():
    with pytest.raises(ValueError, match=r"one of .*'rmse'.*not 'auc'"):
        validate(pyml.RereRidge(), X, Y, scoring="auc")
    with pytest.raises(ValueError, match="no log_loss"):
        validate(pyml.RereLinearSVM(), X, Y > 35, scoring="log_loss")
    with pytest.raises(ValueError, match="all classifiers or all regressors"):
        CrossValidation.compare([pyml.RereRidge(), pyml.RereLinearSVM()], X, Y)


def test_exposure_reaches_the_fit_and_the_prediction(rng):
    exposure = rng.uniform(0.1, 50, len(Y))
    counts = rng.poisson(exposure * Y / 10)
    model = make_pipeline(
        pyml.ZScoreScaler(), pyml.RereXGboostRegressor(50, learning_rate=0.2, loss="poisson")
    )
    result = validate(model, X, counts, 2, scoring="poisson_deviance", exposure=exposure)
    assert result.mean_score < 5 < validate(model, X, counts, 2).overall.poisson_deviance / 5


def test_comparison_is_paired_and_ranked():
    models = [pyml.RereRidge(1e4), pyml.RereRidge(0.1), pyml.RereRandomForestRegressor(10)]
    shuffling = KFold(4, shuffle=True, random_state=np.random.RandomState(0))  # new folds each time
    table = CrossValidation.compare(models, X, Y, shuffling, scoring="rmse")
    assert list(table.results) == ["RereRandomForestRegressor", "RereRidge 2", "RereRidge 1"]
    scores = [validate(model, X, Y, FOLDS, scoring="rmse").scores for model in models]
    paired = scores[1] - scores[2]
    assert table.differences["RereRidge 2"] == pytest.approx(paired.mean())
    error = np.sqrt(1 / 4 + 1 / 3) * paired.std(ddof=1)
    assert table.standard_errors["RereRidge 2"] == pytest.approx(error)
    assert f"{error:.4f}" in str(table)
    for scoring in "r2", "neg_mean_squared_error", metrics.mean_squared_error:
        assert CrossValidation.compare(models, X, Y, 2, scoring=scoring).best == table.best
