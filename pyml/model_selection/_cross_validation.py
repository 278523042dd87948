"""K-fold cross-validation of classifiers and regressors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from pyml._core.arrays import Data, Floats
from pyml._data import check_targets, check_weights, encode_labels, open_table
from pyml._folds import fit_copy, indexable, make_folds, take_rows
from pyml._report import Report, Table
from pyml._scoring import class_probabilities
from pyml.metrics import ClassificationMetrics, RegressionMetrics


@dataclass(frozen=True)
class CrossValidationResult(Report):
    """The metrics of each fold, and their spread.

    Attributes
    ----------
    fold_results : list of ClassificationMetrics or RegressionMetrics
    overall : ClassificationMetrics or RegressionMetrics
        The metrics of all held-out predictions together.
    scores : ndarray of shape (n_folds,)
        Each fold's accuracy, or R² for a regressor. R² of a single row is NaN.
    """

    fold_results: list[Any]
    overall: Any
    scores: Floats

    @property
    def mean_score(self) -> float:
        """The mean of `scores`."""
        return float(self.scores.mean())

    @property
    def std_score(self) -> float:
        """Their standard deviation, dividing by the number of folds."""
        return float(self.scores.std())

    @property
    def score_95_percentile(self) -> tuple[float, float]:
        """Their 2.5th and 97.5th percentiles: a range of fold scores, not a confidence interval."""
        low, high = np.percentile(self.scores, [2.5, 97.5])
        return float(low), float(high)

    # YiShape-Math's names, which it uses for regressors too.
    mean_accuracy = mean_score
    std_accuracy = std_score
    accuracy_95_percentile = score_95_percentile

    def _parts(self) -> list[Table | str]:
        name = "R2" if isinstance(self.overall, RegressionMetrics) else "accuracy"
        rows = [(f"fold {number}", f"{score:.4f}") for number, score in enumerate(self.scores, 1)]
        low, high = self.score_95_percentile
        return [
            Table(rows, ("", name)),
            f"mean {self.mean_score:.4f}, standard deviation {self.std_score:.4f}, "
            f"95% range {low:.4f} to {high:.4f}",
        ]


class CrossValidation:
    """Cross-validation of any scikit-learn classifier or regressor."""

    @staticmethod
    def k_fold_cross_validation(
        model: Any,
        X: Data,
        y: Data,
        k: Any = 5,
        *,
        sample_weight: Data = None,
        groups: Data = None,
        pos_label: Any = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> CrossValidationResult:
        """Fit a clone of `model` on all folds but one and score it on that one, for each in turn.

        The folds run one after another, so each has the model's own threads and no more.

        Parameters
        ----------
        k : int, splitter, or iterable of (train, test) row numbers
            A count gives shuffled folds, stratified for a classifier. It shrinks, with a warning,
            to the size of the largest class, or for a regressor to half the rows.
        sample_weight : array of shape (n_rows,), optional
            Reaches both the fit and the score.
        groups : array of shape (n_rows,), optional
            Is passed to the splitter.
        pos_label : optional
            As in `ClassificationMetrics.compute`.

        Examples
        --------
        >>> import pyml
        >>> X, y = pyml.datasets.load_concrete(return_X_y=True)
        >>> result = CrossValidation.k_fold_cross_validation(pyml.RereLinearRegression(), X, y)
        >>> round(result.mean_score, 1)
        0.6
        """
        if not (is_classifier(model) or is_regressor(model)):
            raise ValueError(f"{type(model).__name__} is neither a classifier nor a regressor.")
        table = open_table(X)
        X, n_rows = indexable(table), table.shape[0]
        labels = encode_labels(y, n_rows) if is_classifier(model) else None
        y = check_targets(y, n_rows) if labels is None else labels.classes[labels.codes]
        weights = check_weights(sample_weight, n_rows)
        folds = make_folds(k, X, y, labels.codes if labels else None, weights, groups, random_state)

        def evaluate(rows: Any, predicted: Any, probabilities: Floats | None) -> Any:
            fold_weights = None if weights is None else weights[rows]
            if labels is None:
                return RegressionMetrics.compute(y[rows], predicted, sample_weight=fold_weights)
            options = {
                "labels": labels.classes,
                "pos_label": pos_label,
                "sample_weight": fold_weights,
            }
            return ClassificationMetrics.compute(y[rows], predicted, probabilities, **options)

        held_out = []
        for train, test in folds:
            fitted, X_test = fit_copy(model, X, y, weights, train), take_rows(X, test)
            probabilities = class_probabilities(fitted, X_test, labels.classes) if labels else None
            held_out.append((test, fitted.predict(X_test), probabilities))
        if not held_out:
            raise ValueError("k yields no folds.")
        results = [evaluate(*fold) for fold in held_out]
        joined = [
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*held_out, strict=True)
        ]
        scores = [result.accuracy if labels else result.r2 for result in results]
        return CrossValidationResult(results, evaluate(*joined), np.array(scores))
