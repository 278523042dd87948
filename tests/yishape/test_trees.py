"""The cases that YiShape-Math's manual works through for tree models, on its eight rows."""

import numpy as np
import pytest

from pyml import ML, CrossValidation, EnsembleClassifier, EnsembleStrategy, SplitCriterion

ROWS = np.array([1, 4, 7, 10, 2, 5, 8, 11])[:, None] + np.arange(3)
LABELS = ["A", "A", "B", "B"] * 2


@pytest.mark.parametrize("make", [ML.clf.xgboost, ML.clf.random_forest])
def test_fit_and_validate(make):
    model = make().fit(ROWS, LABELS)
    assert model.predict([[3, 4, 5]]).tolist() == ["A"]
    with pytest.warns(UserWarning, match="5 folds; using 4"):
        assert CrossValidation.k_fold_cross_validation(model, ROWS, LABELS, 5).mean_accuracy >= 0.75


def test_boosting_with_early_stopping():
    model = ML.clf.xgboost(reg_alpha=0.0, reg_lambda=1.0, early_stopping_rounds=10)
    result = model.set_params(validation_fraction=0.1).fit(ROWS, LABELS).result_
    assert len(result.train_loss_history) == len(result.validation_loss_history) > 10
    assert result.train_loss_history[-1] < result.train_loss_history[0]
    assert result.feature_importance.sum() == pytest.approx(1)
    assert result.initial_predictions.shape == (1,)


def test_forest_settings():
    model = ML.clf.random_forest(n_estimators=100, max_depth=10, criterion=SplitCriterion.GINI)
    result = model.set_params(max_features=-1, bootstrap=True).fit(ROWS, LABELS).result_
    assert result.oob_score >= 0.75
    assert result.class_weights == {"A": 1, "B": 1}
    assert result.feature_importance.sum() == pytest.approx(1)
    assert "A 100%" in str(result.trees[0])


@pytest.mark.filterwarnings("ignore:There are too few rows")
@pytest.mark.parametrize("strategy", EnsembleStrategy)
def test_ensemble(strategy):
    model = EnsembleClassifier(strategy, 42).fit(ROWS, LABELS)
    assert model.predict([[3, 4, 5]]).tolist() == ["A"]
    assert model.result_.strategy is strategy
    assert min(model.result_.classifier_accuracies.values()) >= 0.75
    if strategy != EnsembleStrategy.STACKING:
        assert model.optimize_weights(
            ROWS, LABELS, 5
        ).result_.classifier_weights.sum() == pytest.approx(1)
