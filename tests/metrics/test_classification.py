import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.metrics import average_precision_score

from pyml import ClassificationMetrics

compute = ClassificationMetrics.compute


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_scikit_learn(n_classes, weighted, rng):
    actual = rng.integers(0, n_classes, 300)
    votes = rng.integers(1, 4, (300, n_classes)) + (actual[:, None] == np.arange(n_classes))
    proba, predicted = votes / votes.sum(axis=1, keepdims=True), votes.argmax(axis=1)
    weights = {"sample_weight": rng.integers(0, 3, 300) if weighted else None}
    ours = compute(actual, predicted, proba, **weights)

    def peer(average):
        return metrics.precision_recall_fscore_support(
            actual, predicted, average=average, **weights
        )

    assert_allclose(
        [ours.class_precision, ours.class_recall, ours.class_f1, ours.support], peer(None)
    )
    assert_allclose([ours.macro_precision, ours.macro_recall, ours.macro_f1], peer("macro")[:3])
    assert_allclose(
        [ours.weighted_precision, ours.weighted_recall, ours.weighted_f1], peer("weighted")[:3]
    )
    assert_allclose(
        [ours.precision, ours.recall, ours.f1], peer("binary" if n_classes == 2 else "macro")[:3]
    )
    assert_array_equal(
        ours.confusion_matrix, metrics.confusion_matrix(actual, predicted, **weights)
    )
    scores = proba[:, 1] if n_classes == 2 else proba
    assert_allclose(
        [ours.accuracy, ours.mcc, ours.log_loss, ours.auc],
        [
            metrics.accuracy_score(actual, predicted, **weights),
            metrics.matthews_corrcoef(actual, predicted, **weights),
            metrics.log_loss(actual, proba, **weights),
            metrics.roc_auc_score(actual, scores, multi_class="ovr", **weights),
        ],
    )


def test_the_callers_label_order_and_positive_label():
    actual, predicted, spam = (
        ["spam", "ham", "ham"],
        ["spam", "spam", "ham"],
        np.array([0.9, 0.6, 0.2]),
    )
    for proba, labels in (np.column_stack([spam, 1 - spam]), ["spam", "ham"]), (spam, None):
        result = compute(actual, predicted, proba, labels=labels, pos_label="spam")
        assert result.log_loss == pytest.approx(-np.log([0.9, 0.4, 0.8]).mean())
        assert (result.precision, result.recall, result.auc) == (0.5, 1, 1)
    assert compute(actual, predicted, 1 - spam, pos_label="ham").log_loss == pytest.approx(
        result.log_loss
    )


def test_tied_scores():
    actual = np.arange(100) == 0
    assert compute(actual, actual, np.full(100, 0.3)).auc == 0.5


def test_correlation_does_not_overflow():
    actual = np.repeat([0, 1], 100_000)
    assert compute(actual, actual ^ (np.arange(200_000) % 10 == 0)).mcc == pytest.approx(0.8)


def test_one_label():
    result = compute([1, 1], [1, 1], [[0.2, 0.8]] * 2, labels=[0, 1])
    assert (result.accuracy, result.macro_f1, result.mcc, result.auc) == (1, 1, 0, None)


def test_mistakes_are_named():
    with pytest.warns(UserWarning, match="'Iris-setosa', 'iris-setosa'"):
        assert compute(["Iris-setosa"], ["iris-setosa"]).accuracy == 0
    for arguments, options, cause in [
        ((["1"], [1]), {}, "cannot match"),
        (([0, 1], [0, 1]), {"pos_label": 2}, "pos_label=2"),
        (([0, 1], [0, 2]), {"labels": [0, 1]}, r"y_pred holds \[2\]"),
        (([0, 1], [0, 1], [-2, 3]), {}, "must hold probabilities"),
        (([0, 1], [0, 1], np.eye(2, 3)), {}, "labels=model.classes_"),
        ((np.arange(20_000),) * 2, {}, "the limit is 10,000"),
    ]:
        with pytest.raises(ValueError, match=cause):
            compute(*arguments, **options)


def test_report():
    lines = [line.split() for line in str(compute(["a", "b", "b"], ["a", "b", "a"])).splitlines()]
    assert ["b", "1.0000", "0.5000", "0.6667", "2"] in lines
    assert lines[-1] == ["b", "1", "1"]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_average_precision_and_brier_score(rng, n_classes):
    y, weights = rng.integers(0, n_classes, 300), rng.integers(0, 4, 300)
    shares = rng.dirichlet(np.ones(n_classes), 12)[rng.integers(0, 12, 300)]  # with ties
    report = ClassificationMetrics.compute(y, y, shares, sample_weight=weights)
    judged = [1] if n_classes == 2 else range(n_classes)
    precisions = [
        average_precision_score(y == k, shares[:, k], sample_weight=weights) for k in judged
    ]
    squares = sum(np.average((shares[:, k] - (y == k)) ** 2, weights=weights) for k in judged)
    assert report.average_precision == pytest.approx(np.mean(precisions))
    assert report.brier_score == pytest.approx(squares)


def test_calibration_error(rng):
    y, stated = np.tile([0, 1], 50), np.repeat([0.1, 0.5], 50)
    assert ClassificationMetrics.compute(y, y, stated).calibration_error == pytest.approx(0.2)
    shares = rng.dirichlet(np.ones(3), 50_000)
    drawn = (rng.random((50_000, 1)) > shares.cumsum(axis=1)).sum(axis=1)
    assert ClassificationMetrics.compute(drawn, drawn, shares).calibration_error < 0.01
    bold = shares**3 / (shares**3).sum(axis=1, keepdims=True)
    assert ClassificationMetrics.compute(drawn, drawn, bold).calibration_error > 0.15
