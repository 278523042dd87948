import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline

from pyml import ML, RereLinearRegression, RereLogisticRegression, RereRidge, ZScoreScaler
from pyml.datasets import load_concrete, load_iris

validate = ML.clf.k_fold_cross_validation


def test_folds_are_shuffled_and_stratified_and_the_model_is_untouched():
    X, y = load_iris(return_X_y=True)
    model = RereLogisticRegression(0, 0.01)
    result = validate(model, X, y, 5)
    assert not hasattr(model, "coef_")
    assert_array_equal([fold.support for fold in result.fold_results], 10)
    assert_array_equal(validate(model, X, y, 5).scores, result.scores)
    assert validate(model, X, y, 5, random_state=1).overall.log_loss != result.overall.log_loss
    assert result.overall.accuracy == pytest.approx(result.mean_accuracy)
    assert result.std_accuracy == np.std(result.scores)
    assert_allclose(result.accuracy_95_percentile, np.percentile(result.scores, [2.5, 97.5]))


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        sparse.coo_matrix,
        pl.DataFrame,
        lambda X: pd.DataFrame(X, index=range(len(X), 0, -1)),
    ],
)
def test_splitters_agree_with_scikit_learn(form):
    X, y = load_concrete(return_X_y=True)
    groups, model = np.arange(len(y)) // 50, RereLinearRegression()
    expected = cross_val_score(model, X, y, cv=GroupKFold(4), groups=groups)
    assert_allclose(validate(model, form(X), y, GroupKFold(4), groups=groups).scores, expected)


def test_weights_reach_every_step_and_the_score(rng):
    X, y = load_concrete(return_X_y=True)
    counts, model = rng.integers(0, 4, len(y)), make_pipeline(ZScoreScaler(), RereRidge(1))
    folds = list(KFold(3).split(X))
    repeated = [(train.repeat(counts[train]), test.repeat(counts[test])) for train, test in folds]
    assert_allclose(
        validate(model, X, y, folds, sample_weight=counts).scores,
        validate(model, X, y, repeated).scores,
    )


def test_a_class_missing_from_training_gets_probability_zero():
    X, y = load_iris(return_X_y=True)
    fold = validate(RereLogisticRegression(0, 0.01), X, y, KFold(3)).fold_results[0]
    assert fold.labels.tolist() == ["setosa", "versicolor", "virginica"]
    assert fold.log_loss == pytest.approx(-np.log(1e-15))


def test_single_row_folds_have_only_an_overall_r2(rng):
    X = rng.normal(size=(12, 1))
    result = validate(RereLinearRegression(), X, 2 * X[:, 0], LeaveOneOut())
    assert np.isnan(result.scores).all()
    assert result.overall.r2 == pytest.approx(1)


def test_mistakes_are_named():
    X, y = load_concrete(return_X_y=True)
    with pytest.raises(ValueError, match="fold count"):
        validate(RereRidge(), X, y, 1)
    with pytest.raises(ValueError, match="GroupKFold"):
        validate(RereRidge(), X, y, groups=y > 30)
    with pytest.raises(ValueError, match="too few"):
        validate(RereRidge(), X[:3], y[:3])
