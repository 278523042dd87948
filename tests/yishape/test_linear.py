"""The cases that YiShape-Math's manual works through for linear models, on its tiny data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml import ML, ClassificationMetrics, CrossValidation, RegressionMetrics, ZScoreScaler
from pyml.datasets import load_iris

pytestmark = pytest.mark.filterwarnings("ignore:Perfect separation")

GRID = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
TOTALS = [14, 32, 50, 68]


def ladder(labels):
    """Rows (1, 2), (2, 3), ..., four to a label."""
    return np.arange(1, 4 * len(labels) + 1)[:, None] + [0, 1], np.repeat(labels, 4)


def test_iris_quick_start():
    X, y = load_iris(return_X_y=True)
    model = ML.clf.logistic_regression(0.0, 0.0).fit(X, y)
    metrics = ML.clf.classification_metrics(model, X, y)
    assert round(metrics.accuracy, 4) == round(metrics.macro_f1, 4) == 0.9867
    runs = [ML.clf.k_fold_cross_validation(model, X, y, 3, random_state=seed) for seed in range(20)]
    assert np.mean([run.mean_accuracy for run in runs]) >= 0.95


def test_rank_deficient_regression():
    model = ML.reg.linear(0.0, 0.0).fit(GRID, TOTALS)
    assert_allclose(model.predict([[2, 3, 4]]), 20)
    assert_allclose(model.result_.weights, 2)
    assert model.result_.r2_score == pytest.approx(1)
    assert RegressionMetrics.compute(TOTALS, model.predict(GRID)).mae < 1e-12


@pytest.mark.parametrize(("l1", "words"), [(0, "L2 (ridge)"), (0.01, "elastic net")])
def test_penalised_regression(l1, words):
    model = ML.reg.linear(0.0, 0.0).set_params(lambda1=l1, lambda2=0.1).fit(GRID, TOTALS)
    assert model.regularization_description.startswith(words)
    assert_allclose(model.result_.weights, (67.5 - l1) / 33.85)


def test_validating_four_rows():
    with pytest.warns(UserWarning, match="5 folds; using 2"):
        result = CrossValidation.k_fold_cross_validation(ML.reg.linear(), GRID, TOTALS, 5)
    assert result.mean_accuracy == pytest.approx(1)


@pytest.mark.parametrize("labels", [["正类", "负类"], ["类别A", "类别B", "类别C"]])
@pytest.mark.parametrize("lambdas", [(0, 0), (0.05, 0), (0, 0.1), (0.01, 0.1)])
def test_logistic_regression(labels, lambdas):
    X, y = ladder(labels)
    model = ML.clf.logistic_regression(*lambdas).fit(X, y)
    assert model.predict([[1.5, 2.5], [2.5, 3.5], [3.5, 4.5]]).tolist() == labels[:1] * 3
    assert model.predict_proba([[2.5, 3.5]]).sum() == pytest.approx(1)
    assert model.result_.weights.shape == (2 if len(labels) == 2 else 6,)
    assert model.result_.loss < np.log(len(labels))
    assert ClassificationMetrics.compute(y, model.predict(X)).f1 == 1


def test_logistic_settings():
    X, y = ladder(["a", "b"])
    model = ML.clf.logistic_regression(0.01, 0.1, learning_rate=0.01, max_iter=10**5, tol=1e-6)
    X = ZScoreScaler().fit_transform(X)
    assert model.fit(X, y).loss_ == pytest.approx(
        ML.clf.logistic_regression(0.01, 0.1).fit(X, y).loss_
    )


def test_validating_eight_rows():
    with pytest.warns(UserWarning, match="5 folds; using 4"):
        result = CrossValidation.k_fold_cross_validation(ML.clf.svm(), *ladder(["a", "b"]), 5)
    assert [fold.support.tolist() for fold in result.fold_results] == [[1, 1]] * 4
