"""What linear estimators share: scores, starting weights, and the report of the objective."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._design import make_design
from pyml._errors import require_finite
from pyml.linear._history import History
from pyml.linear._objective import Solution
from pyml.linear._settings import RegularizationType, Settings


class LinearModel(Estimator):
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

    def _scores(self, X: Data) -> Floats:
        """Scores of shape (n_rows, n_outputs)."""
        matrix, names = self._check_new_features(X)
        coef = self.coef_.reshape(-1, self.n_features_in_)
        bias = np.full(len(coef), self.intercept_, dtype=np.float64)
        scores, finite = make_design(matrix, thread_count(self.n_jobs)).product(coef, bias)
        if not finite:
            require_finite(matrix, names)
            raise ValueError("X holds values so large that the prediction overflows.")
        return scores

    def _term_names(self) -> list[str]:
        return self._fitted_names() or [f"x{i}" for i in range(self.n_features_in_)]


def check_parameters(name: str, values: Data, shape: tuple[int, ...]) -> Floats | None:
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
