"""What cross-validation finds, for one model and for several on the same folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml._core.arrays import Floats
from pyml._report import Report, Table


@dataclass(frozen=True)
class CrossValidationResult(Report):
    """The metrics of each fold, and their spread.

    Attributes
    ----------
    fold_results : list of ClassificationMetrics or RegressionMetrics
    overall : ClassificationMetrics or RegressionMetrics
        The metrics of all held-out predictions together.
    scores : ndarray of shape (n_folds,)
        Each fold's score. R² of a single row is NaN.
    scoring : str
        The name of that score.
    """

    fold_results: list[Any]
    overall: Any
    scores: Floats
    scoring: str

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
        name = "R2" if self.scoring == "r2" else self.scoring
        rows = [(f"fold {number}", _shown(score)) for number, score in enumerate(self.scores, 1)]
        low, high = self.score_95_percentile
        return [
            Table(rows, ("", name)),
            f"mean {_shown(self.mean_score)}, standard deviation {_shown(self.std_score)}, "
            f"95% range {_shown(low)} to {_shown(high)}",
        ]


@dataclass(frozen=True)
class ModelComparison(Report):
    """Several models on the same folds. Each dict has the best model first.

    Attributes
    ----------
    results : dict of CrossValidationResult
    differences : dict of float
        Each model's mean score less the best one's.
    standard_errors : dict of float
        Of those differences, paired by fold. They allow for the training rows that folds share
        (Nadeau and Bengio, 2003). A difference under about two of them may be chance.
    """

    results: dict[str, CrossValidationResult]
    differences: dict[str, float]
    standard_errors: dict[str, float]

    @classmethod
    def of(
        cls, results: dict[str, CrossValidationResult], sign: int, test_to_train: float
    ) -> "ModelComparison":
        """`sign` is -1 if lower scores are better. `test_to_train` is the folds' ratio of rows."""
        means = np.array([sign * result.mean_score for result in results.values()])
        names = [list(results)[i] for i in np.argsort(-means, kind="stable")]
        paired = {name: results[name].scores - results[names[0]].scores for name in names}
        n_folds = len(paired[names[0]])
        # variance of the mean = (1 / n_folds + n_test / n_train) * variance across the folds
        factor = (1 / n_folds + test_to_train) * (
            n_folds / (n_folds - 1) if n_folds > 1 else np.nan
        )
        return cls(
            {name: results[name] for name in names},
            {name: float(paired[name].mean()) for name in names},
            {name: float(np.sqrt(factor * paired[name].var())) for name in names},
        )

    @property
    def best(self) -> str:
        """The name of the model with the best mean score."""
        return next(iter(self.results))

    def _parts(self) -> list[Table | str]:
        rows = [
            (name, *map(_shown, (result.mean_score, self.differences[name], error)))
            for (name, result), error in zip(
                self.results.items(), self.standard_errors.values(), strict=True
            )
        ]
        rows[0] = (*rows[0][:2], "", "")
        return [Table(rows, ("", self.results[self.best].scoring, "difference", "standard error"))]


def _shown(score: float) -> str:
    """Four decimals, unless the target's units make that too few or too many."""
    return f"{score:.4f}" if score == 0 or 1e-3 <= abs(score) < 1e3 else f"{score:.5g}"
