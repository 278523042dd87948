"""What linear estimators share: scores, starting weights, and the report of the objective."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats, Matrix
from pyml._core.threads import thread_count
from pyml._data import check_features
from pyml._errors import require_finite
from pyml._linalg import RowStep, StoreScores, make_design
from pyml._source import Source, in_memory
from pyml.linear._history import History
from pyml.linear._problem.objective import Solution, Start
from pyml.linear._settings import LinearParameters, RegularizationType, Settings


class LinearModel(LinearParameters, Estimator, ABC):
    """An estimator whose scores are X @ coef_.T + intercept_."""

    coef_: Floats
    intercept_: Floats | float
    loss_: float
    n_iter_: int
    converged_: bool
    regularization_: RegularizationType
    history_: History | None
    _has_intercept_: bool
    _is_plain_: bool  # fitted with the built-in loss and no penalty

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef_init: Data = None,
        intercept_init: Data = None,
    ) -> Self:
        """Fit to X of shape (n_rows, n_features) and a label, a target or several for each row.

        Only the ratios of the weights matter. An iterative solver starts from `coef_init` and
        `intercept_init`, if they are given.
        """
        self._fit(in_memory(X, y, sample_weight, self.n_jobs), coef_init, intercept_init)
        return self

    @property
    def regularization_description(self) -> str:
        """The penalty that the current parameters ask for, in words."""
        settings = Settings.of(self)
        first, second = f"lambda1={settings.lambda1:g}", f"lambda2={settings.lambda2:g}"
        return {
            RegularizationType.NONE: "no regularization",
            RegularizationType.L1: f"L1 (lasso), {first}",
            RegularizationType.L2: f"L2 (ridge), {second}",
            RegularizationType.ELASTIC_NET: f"elastic net, {first}, {second}",
        }[settings.regularization]

    def objective(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef: Data = None,
        intercept: Data = None,
    ) -> float:
        """The objective on these rows, at the given weights or else the fitted ones."""
        return self._evaluate(X, y, sample_weight, coef, intercept)[0]

    def gradient(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef: Data = None,
        intercept: Data = None,
    ) -> tuple[Floats, Floats]:
        """The gradient of `objective` by the weights and by the intercept. L1 gives sign(w)."""
        gradient = self._evaluate(X, y, sample_weight, coef, intercept)[1]
        return gradient[..., :-1], gradient.T[-1]

    @abstractmethod
    def _evaluate(
        self, X: Data, y: Data, sample_weight: Data, coef: Data, intercept: Data
    ) -> tuple[float, Floats]:
        """The objective and its gradient, whose last entries belong to the intercept."""

    def _check_point(
        self, X: Data, coef: Data, intercept: Data
    ) -> tuple[Matrix, list[str] | None, Data, Data]:
        if coef is not None:
            return *check_features(X), coef, intercept
        return (
            *self._check_new_features(X),
            self.coef_,
            self.intercept_ if intercept is None else intercept,
        )

    def _check_start(
        self, coef: Data, intercept: Data, shape: tuple[int, int], suffix: str
    ) -> Start:
        start = Start(
            _check_parameters(f"coef{suffix}", coef, shape),
            _check_parameters(f"intercept{suffix}", intercept, shape[:1]),
        )
        if start.intercept is not None and start.intercept.any() and not self.fit_intercept:
            raise ValueError(f"intercept{suffix} is given, but fit_intercept is False.")
        if start.intercept is not None and start.coef is None:
            return Start(np.zeros(shape), start.intercept)
        return start

    def _scores(self, X: Data) -> Floats:
        """Scores of shape (n_rows, n_outputs)."""
        matrix, names = self._check_new_features(X)
        scores = np.empty((matrix.shape[0], self.coef_.size // self.n_features_in_))
        self._sweep(matrix, names, StoreScores(scores))
        return scores

    def _sweep(self, matrix: Matrix, names: list[str] | None, step: RowStep) -> None:
        """Hand the scores to a step that stores its result and counts those that are not finite."""
        coef = self.coef_.reshape(-1, self.n_features_in_)
        bias = np.array(self.intercept_, np.float64, ndmin=1)
        design = make_design(matrix, thread_count(self.n_jobs))
        if design.sweep(coef, bias, step, backward=False, skip_zeros=False)[0]:
            require_finite(matrix, names)
            raise ValueError("X holds values so large that the prediction overflows.")

    def _solver_report(self, solution: Solution, settings: Settings) -> dict[str, Any]:
        return {
            "n_iter_": solution.n_iter,
            "converged_": solution.converged,
            "regularization_": settings.regularization,
            "history_": solution.history,
            "_has_intercept_": settings.fit_intercept,
            "_is_plain_": settings.loss is None and not settings.is_penalized,
        }

    def _require_plain(self) -> None:
        self._require_fitted()
        if not self._is_plain_:
            raise ValueError("summary() needs a fit with the built-in loss and no penalty.")


def _check_parameters(name: str, values: Data, shape: tuple[int, ...]) -> Floats | None:
    """Weights given by the user, as an array of `shape`. One output's may drop the first axis."""
    if values is None:
        return None
    array = np.array(values, dtype=np.float64)
    if array.shape not in (shape, shape[1:]) or not np.isfinite(array).all():
        expected = shape[1:] if shape[0] == 1 else shape
        raise ValueError(f"{name} must hold finite numbers in shape {expected}, not {array.shape}.")
    return np.broadcast_to(array, shape).copy()


def penalty_value(settings: Settings, coef: Floats) -> float:
    """All the penalties on `coef`."""
    value = 0.0 if settings.penalty is None else float(settings.penalty.value(coef.copy()))
    if settings.lambda1 or settings.lambda2:
        value += settings.lambda1 * np.abs(coef).sum() + settings.lambda2 / 2 * np.sum(coef**2)
    return float(value)


def warn_unless_converged(model: Estimator, solution: Solution, settings: Settings) -> None:
    """Warn at the user's call of `fit`, two levels up."""
    if solution.converged or settings.tol < 0:
        return
    if solution.n_iter < settings.max_iter:
        advice = "No step lowers the objective further: raise tol, or check a custom gradient."
    elif settings.solver == "auto":
        advice = "Raise max_iter or tol."
    else:
        advice = "Raise max_iter or tol, or leave solver and learning_rate at their defaults."
    warnings.warn(
        f"{type(model).__name__} did not converge to tol={settings.tol:g} in {solution.n_iter} "
        f"iterations. {advice}",
        ConvergenceWarning,
        stacklevel=4,
    )
