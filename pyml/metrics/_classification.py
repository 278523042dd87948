"""Scores of predicted labels, all derived from one confusion matrix."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Data, Floats
from pyml._data import check_weights, encode_labels
from pyml._data.labels import Labels, warn_of_lookalikes
from pyml._report import Report, Table
from pyml._scoring import (
    Ranking,
    brier_score,
    calibration_bins,
    check_probabilities,
    class_probabilities,
    judged_events,
    log_loss,
)
from pyml._source import computed

MAX_PRINTED_CONFUSION = 12


@dataclass(frozen=True)
class ClassificationMetrics(Report):
    """How well predicted labels match the true ones. A ratio with nothing to divide by is 0.

    Attributes
    ----------
    labels : ndarray
        The order of every per-class figure.
    confusion_matrix : ndarray of shape (n_labels, n_labels)
        Rows are true labels and columns predicted ones. It and `support` are sums of weights.
    accuracy, mcc : float
        The share of right predictions, and Matthews' correlation.
    class_precision, class_recall, class_f1, support : ndarray of shape (n_labels,)
    macro_precision, macro_recall, macro_f1 : float
        Means over the labels that occur, as truth or as prediction.
    weighted_precision, weighted_recall, weighted_f1 : float
        Means weighted by support.
    precision, recall, f1 : float
        Those of `pos_label`. Without one, those of the second of two labels, or else macro means.
    log_loss, brier_score : float or None
        These and the rest are present if probabilities were given. The Brier score is the mean
        squared error of one of two labels' probabilities, or its sum over more labels.
    auc, average_precision : float or None
        With no positive label, the mean over the true labels of each against the rest. They are
        None if only one label is true.
    calibration_error : float or None
        The mean distance between a stated probability and how often it came true, over ten bins
        of equal weight. It is that of the positive label, or else of each row's likeliest.

    Examples
    --------
    >>> metrics = ClassificationMetrics.compute(["no", "yes", "yes"], ["no", "yes", "no"])
    >>> metrics.precision, metrics.recall
    (1.0, 0.5)
    """

    labels: NDArray[Any]
    confusion_matrix: NDArray[Any]
    accuracy: float
    mcc: float
    class_precision: Floats
    class_recall: Floats
    class_f1: Floats
    support: NDArray[Any]
    macro_precision: float
    macro_recall: float
    macro_f1: float
    weighted_precision: float
    weighted_recall: float
    weighted_f1: float
    precision: float
    recall: float
    f1: float
    log_loss: float | None = None
    auc: float | None = None
    average_precision: float | None = None
    brier_score: float | None = None
    calibration_error: float | None = None

    _between_parts = "\n\n"

    @classmethod
    def compute(
        cls,
        y_true: Data,
        y_pred: Data,
        y_proba: Data = None,
        *,
        labels: Data = None,
        pos_label: Any = None,
        sample_weight: Data = None,
    ) -> Self:
        """All the metrics.

        `labels` gives the order of the results and of the columns of `y_proba`; by default it is
        the sorted labels that occur. With two labels, `y_proba` may be the positive one's column.
        """
        actual = encode_labels(y_true, None, "y_true")
        n_rows = len(actual.codes)
        predicted = encode_labels(y_pred, n_rows, "y_pred")
        weights = check_weights(sample_weight, n_rows)
        classes = _all_labels(actual, predicted, labels)
        codes = actual.codes_among(classes, "y_true", "labels")
        cells = codes * len(classes) + predicted.codes_among(classes, "y_pred", "labels")
        confusion = np.bincount(cells, weights, len(classes) ** 2).reshape(len(classes), -1)
        positive = _positive_code(classes, pos_label)
        metrics = cls._of_confusion(classes, confusion, positive)
        if y_proba is None:
            return metrics
        probabilities = check_probabilities(y_proba, n_rows, len(classes), positive)
        said, seen, shares = calibration_bins(
            *judged_events(codes, probabilities, positive), weights
        )
        return replace(
            metrics,
            log_loss=log_loss(codes, probabilities, weights),
            brier_score=brier_score(codes, probabilities, weights),
            calibration_error=float(shares @ np.abs(said - seen)),
            **_mean_ranking(codes, probabilities, weights, metrics.support, positive),
        )

    @classmethod
    def of_model(
        cls, model: Any, X: Data, y: Data, *, pos_label: Any = None, sample_weight: Data = None
    ) -> Self:
        """The metrics of a fitted classifier on these rows, with any probabilities it gives."""
        X, y, sample_weight = computed(X, y=y, sample_weight=sample_weight)
        known = encode_labels(model.classes_, None, "classes_")
        classes = _union(encode_labels(y, None), known)
        probabilities = class_probabilities(model, X, classes)
        options = {"labels": classes, "pos_label": pos_label, "sample_weight": sample_weight}
        return cls.compute(y, model.predict(X), probabilities, **options)

    @classmethod
    def _of_confusion(
        cls, classes: NDArray[Any], confusion: NDArray[Any], positive: int | None
    ) -> Self:
        support, chosen, hits = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
        total = support.sum()
        totals = np.array([chosen, support, (chosen + support) / 2])
        by_class = hits / np.where(totals > 0, totals, 1)
        macro = by_class[:, totals[2] > 0].mean(axis=1)
        headline = macro if positive is None else by_class[:, positive]
        # Shares, since products of counts overflow.
        accuracy, true_share, chosen_share = hits.sum() / total, support / total, chosen / total
        spread = np.sqrt(
            np.sum(true_share * (1 - true_share)) * np.sum(chosen_share * (1 - chosen_share))
        )
        varied = min(np.count_nonzero(support), np.count_nonzero(chosen)) > 1
        mcc = (accuracy - true_share @ chosen_share) / spread if varied and spread > 0 else 0.0
        averages = zip(
            ("macro_", "weighted_", ""), (macro, by_class @ true_share, headline), strict=True
        )
        scores: dict[str, Any] = {
            prefix + name: float(value)
            for prefix, values in averages
            for name, value in zip(("precision", "recall", "f1"), values, strict=True)
        }
        precision, recall, f1 = by_class
        return cls(
            classes,
            confusion,
            float(accuracy),
            float(mcc),
            precision,
            recall,
            f1,
            support,
            **scores,
        )

    def _parts(self) -> list[Table | str]:
        names, total = [str(label) for label in self.labels], self.support.sum()
        rows = [
            *zip(
                names,
                self.class_precision,
                self.class_recall,
                self.class_f1,
                self.support,
                strict=True,
            ),
            ("macro mean", self.macro_precision, self.macro_recall, self.macro_f1, total),
            (
                "weighted mean",
                self.weighted_precision,
                self.weighted_recall,
                self.weighted_f1,
                total,
            ),
        ]
        cells = [
            (name, f"{p:.4f}", f"{r:.4f}", f"{f1:.4f}", f"{n:.10g}") for name, p, r, f1, n in rows
        ]
        overall = {
            "accuracy": self.accuracy,
            "MCC": self.mcc,
            "log loss": self.log_loss,
            "AUC": self.auc,
        }
        more = {
            "average precision": self.average_precision,
            "Brier score": self.brier_score,
            "calibration error": self.calibration_error,
        }
        parts: list[Table | str] = [Table(cells, ("", "precision", "recall", "F1", "support"))]
        for figures in overall, more:
            if known := [f"{name} {x:.4f}" for name, x in figures.items() if x is not None]:
                parts.append(", ".join(known))
        if len(names) <= MAX_PRINTED_CONFUSION:
            counts = [[f"{count:.10g}" for count in row] for row in self.confusion_matrix]
            body = [(name, *row) for name, row in zip(names, counts, strict=True)]
            parts.append(Table(body, ("true \\ predicted", *names)))
        return parts


def _union(first: Labels, second: Labels) -> NDArray[Any]:
    ours, theirs = first.classes[:1].tolist()[0], second.classes[:1].tolist()[0]
    if isinstance(ours, str) != isinstance(theirs, str):
        raise ValueError(
            f"True labels such as {ours!r} cannot match predictions such as {theirs!r}."
        )
    return np.union1d(first.classes, second.classes)


def _all_labels(actual: Labels, predicted: Labels, labels: Data) -> NDArray[Any]:
    occurring = _union(actual, predicted)
    warn_of_lookalikes(occurring)
    if labels is None:
        return occurring
    given = encode_labels(labels, None, "labels")
    if len(given.classes) < len(given.codes):
        raise ValueError("labels names a label twice.")
    return given.classes[given.codes]


def _positive_code(classes: NDArray[Any], pos_label: Any) -> int | None:
    if pos_label is None:
        return 1 if len(classes) == 2 else None
    if pos_label not in classes.tolist():
        raise ValueError(f"pos_label={pos_label!r} is not among the labels {classes.tolist()}.")
    return int(classes.tolist().index(pos_label))


def _mean_ranking(
    codes: Codes,
    probabilities: Floats,
    weights: Floats | None,
    support: NDArray[Any],
    positive: int | None,
) -> dict[str, Any]:
    present = np.flatnonzero(support).tolist()
    judged = [code for code in present if positive in (None, code)]
    if len(present) < 2 or not judged:
        return {}
    rankings = [Ranking.of(codes == k, probabilities[:, k], weights) for k in judged]
    return Ranking(*np.mean(rankings, axis=0).tolist())._asdict()
