"""Linear regression with optional L1 and L2 penalties."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._data import check_features, check_flag, check_integer, check_targets, check_weights
from pyml._moments import column_moments
from pyml._moments.sketch import Sketch
from pyml._supervised import Regressor
from pyml.linear._inference.least_squares import least_squares_summary
from pyml.linear._inference.summary import Summary
from pyml.linear._model import LinearModel, penalty_value, warn_unless_converged
from pyml.linear._problem.losses import SquaredLoss
from pyml.linear._problem.objective import DataLoss, Frame, Objective, Start, UserLoss
from pyml.linear._problem.penalized_intercept import as_intercept, as_weight, with_ones
from pyml.linear._protocols import Loss, Optimizer, Penalty
from pyml.linear._settings import RegularizationType, Settings
from pyml.linear._solvers.least_squares import (
    ALWAYS_SKETCHED_COLUMNS,
    RegressionFit,
    fit_rows,
    fit_sketch,
    prefers_sketch,
)
from pyml.metrics._regression import r_squared

MAX_ONLINE_COLUMNS = 10_000


@dataclass(frozen=True)
class RegressionResult:
    """The weights, the bias, the objective and R² on the training rows."""

    weights: Floats
    bias: Floats | float
    loss: float
    r2_score: float


@with_parameters
class RereLinearRegression(Regressor, LinearModel):
    """Linear regression: least squares, ridge, lasso or elastic net.

    Minimises ``mean((X @ w + b - y)**2) / 2 + lambda1 * |w|_1 + lambda2 / 2 * |w|^2``. Tall data
    take one pass, ``n_rows * n_features**2 / 2`` multiplications and no copy of X. Where several
    weight vectors fit equally well, the shortest is returned.

    Parameters
    ----------
    lambda1, lambda2 : float, default 0
        Strengths of the L1 and L2 penalties, in the units of the data as given.
    regularization : RegularizationType or str, optional
        If given, it must be the type that the two strengths imply.
    fit_intercept : bool, default True
    penalize_intercept : bool, default False
        Treat the intercept as one more weight.
    solver : {"auto", "lbfgs", "gd"} or Optimizer, default "auto"
        "auto" picks the fastest exact method for the shape of the data and the penalty.
    loss : Loss, optional
        Replaces half the squared error.
    penalty : Penalty, optional
        Is added to the L1 and L2 terms.
    learning_rate : float, optional
        Take plain gradient steps of this size along the mean gradient. Without it, "gd" is
        preconditioned and picks its own steps.
    max_iter : int, optional
        10,000 by default, or 1,000,000 with a `learning_rate`.
    tol : float or None, default 1e-8
        Iterative solvers stop once no entry of the gradient exceeds this, with X and y scaled to
        unit variance. None runs exactly `max_iter` steps.
    n_jobs : int, optional
        Threads. The default uses every core that the process may use.
    verbose : bool, default False
        Show a progress bar for iterative solvers.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    loss_, r2_score_ : float
        The objective and R² on the training rows.
    n_iter_ : int
    converged_ : bool
    regularization_ : RegularizationType
    history_ : History or None
        The course of a gradient descent.
    dual_gap_ : float or None
        After an L1 fit by "auto", a bound on how far `loss_` lies above the optimum.

    Examples
    --------
    >>> X, y = [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]], [14, 32, 50, 68]
    >>> RereLinearRegression().fit(X, y).predict([[2, 3, 4]]).round(9)
    array([20.])
    """

    lambda1: float = 0.0
    lambda2: float = 0.0
    _: KW_ONLY
    regularization: RegularizationType | str | None = None
    fit_intercept: bool = True
    penalize_intercept: bool = False
    solver: str | Optimizer = "auto"
    loss: Loss | None = None
    penalty: Penalty | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = 1e-8
    n_jobs: int | None = None
    verbose: bool = False

    r2_score_: float = field(init=False)
    dual_gap_: float | None = field(init=False)
    _sketch_: Sketch | None = field(init=False)

    def _amend_tags(self, tags: Tags) -> None:
        tags.target_tags.multi_output = True

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef_init: Data = None,
        intercept_init: Data = None,
    ) -> Self:
        """Fit to X of shape (n_rows, n_features) and y of shape (n_rows,) or (n_rows, n_targets).

        Weights are counts. Iterative solvers start from `coef_init` and `intercept_init`.
        """
        settings = Settings.of(self)
        matrix, names = check_features(X)
        n_rows, n_features = matrix.shape
        targets, weights = check_targets(y, n_rows), check_weights(sample_weight, n_rows)
        Y = targets.reshape(n_rows, -1)
        start = self._check_start(coef_init, intercept_init, (Y.shape[1], n_features), "_init")
        with self._computing(names) as threads:
            sketch = (
                Sketch.of(matrix, Y, weights, threads) if prefers_sketch(matrix, settings) else None
            )
            fit = self._solve(sketch or (matrix, Y, weights), settings, start, threads)
        kept = sketch if n_features <= ALWAYS_SKETCHED_COLUMNS else None
        return self._finish(fit, settings, kept, names, targets.ndim == 1)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows to those seen so far. The result is that of one `fit` on all of them.

        The model keeps two square matrices as wide as X, which may have up to 10,000 columns.
        """
        settings = Settings.of(self)
        if settings.loss is not None:
            raise ValueError("partial_fit needs the squared loss; use fit with a custom loss.")
        matrix, names = self._check_batch(X)
        previous = self._kept_sketch("partial_fit") if self.__sklearn_is_fitted__() else None
        n_rows, n_features = matrix.shape
        if n_features > MAX_ONLINE_COLUMNS:
            raise ValueError(f"partial_fit takes up to 10,000 columns, not {n_features}; use fit.")
        targets, weights = check_targets(y, n_rows), check_weights(sample_weight, n_rows)
        Y = targets.reshape(n_rows, -1)
        if previous is not None and Y.shape[1] != np.size(self.intercept_):
            raise ValueError(
                f"y has {Y.shape[1]} targets, but had {np.size(self.intercept_)} before."
            )
        with self._computing(names) as threads:
            sketch = Sketch.of(matrix, Y, weights, threads)
            if previous is not None:
                sketch = Sketch.merged([previous, sketch], threads)
            fit = self._solve(sketch, settings, Start(), threads)
        return self._finish(fit, settings, sketch, names, targets.ndim == 1)

    def predict(self, X: Data) -> Floats:
        """Predict in float64, in the shape that y had."""
        scores = self._scores(X)
        return scores[:, 0] if self.coef_.ndim == 1 else scores

    @property
    def result_(self) -> RegressionResult:
        """The outcome of the fit, as one record."""
        self._require_fitted()
        return RegressionResult(self.coef_, self.intercept_, self.loss_, self.r2_score_)

    def summary(self, confidence: float = 0.95, *, target: int = 0) -> Summary:
        """Standard errors, t and p values and confidence intervals, for one target.

        They assume independent errors of equal variance, and exist only for unpenalised least
        squares on independent columns.
        """
        self._require_plain()
        sketch = self._kept_sketch("summary()")
        coef = self.coef_.reshape(-1, self.n_features_in_)
        intercept = np.atleast_1d(self.intercept_) if self._has_intercept_ else None
        target = check_integer("target", target, 0, len(coef) - 1)
        with self._computing(self._fitted_names()) as threads:
            return least_squares_summary(
                sketch, coef, intercept, target, self._column_labels(), confidence, threads
            )

    def _evaluate(
        self, X: Data, y: Data, sample_weight: Data, coef: Data, intercept: Data
    ) -> tuple[float, Floats]:
        settings = Settings.of(self)
        matrix, names, coef, intercept = self._check_point(X, coef, intercept)
        n_rows, n_features = matrix.shape
        Y, weights = (
            check_targets(y, n_rows).reshape(n_rows, -1),
            check_weights(sample_weight, n_rows),
        )
        start = self._check_start(coef, intercept, (Y.shape[1], n_features), "")
        zeros = np.zeros(Y.shape[1])
        with self._computing(names) as threads:
            if is_weight := self._intercept_is_weight(settings):
                matrix, start = with_ones(matrix), as_weight(start)
            moments = column_moments(matrix, weights, threads)
            frame = Frame.around(moments.mean, moments.variance, fit_intercept=False)
            mean_loss = (
                DataLoss(moments, frame, SquaredLoss(Y, zeros, weights))
                if settings.loss is None
                else UserLoss(moments, frame, settings.loss, Y, weights)
            )
            objective = Objective(mean_loss, frame, settings, zeros)
            value, gradient = objective.with_subgradient(start.theta(frame, zeros))
        gradient = gradient[:, :-1] if is_weight else gradient
        return value, gradient[0] if np.ndim(y) == 1 else gradient

    def _intercept_is_weight(self, settings: Settings) -> bool:
        wanted = check_flag("penalize_intercept", self.penalize_intercept)
        return wanted and settings.fit_intercept and settings.is_penalized

    def _solve(
        self,
        data: Sketch | tuple[Matrix, Floats, Floats | None],
        settings: Settings,
        start: Start,
        threads: int,
    ) -> RegressionFit:
        if self._intercept_is_weight(settings):
            data = data.with_ones() if isinstance(data, Sketch) else (with_ones(data[0]), *data[1:])
            fit = self._solve(
                data, replace(settings, fit_intercept=False), as_weight(start), threads
            )
            return as_intercept(fit)
        if isinstance(data, Sketch):
            return fit_sketch(data, settings, start, threads)
        return fit_rows(*data, settings, start, threads)

    def _finish(
        self,
        fit: RegressionFit,
        settings: Settings,
        sketch: Sketch | None,
        names: list[str] | None,
        one_target: bool,
    ) -> Self:
        solution, history = fit.solution, fit.solution.history
        if one_target and history is not None:
            history = replace(history, weights=history.weights[:, 0], bias=history.bias[:, 0])
        scores = list(map(r_squared, fit.squared_errors.tolist(), fit.target_variance.tolist()))
        warn_unless_converged(self, solution, settings)
        self._set_fitted(
            fit.coef.shape[1],
            names,
            coef_=fit.coef[0] if one_target else fit.coef,
            intercept_=float(fit.intercept[0]) if one_target else fit.intercept,
            loss_=float(fit.mean_loss) + penalty_value(settings, solution.theta[:, :-1]),
            r2_score_=sum(scores) / len(scores),
            dual_gap_=solution.dual_gap,
            _sketch_=sketch,
            **self._solver_report(replace(solution, history=history), settings),
        )
        return self

    def _kept_sketch(self, purpose: str) -> Sketch:
        if self._sketch_ is None:
            raise ValueError(
                f"{purpose} needs statistics that fit keeps only for data with more rows than "
                f"columns, and at most {ALWAYS_SKETCHED_COLUMNS} columns. Train a new model with "
                "partial_fit, which always keeps them."
            )
        return self._sketch_


@with_parameters
class RereLasso(RereLinearRegression):
    """`RereLinearRegression` with ``lambda1=0.01`` by default.

    Examples
    --------
    >>> RereLasso(0.5).fit([[0, 0], [1, 0.1], [2, 0], [3, 0.1]], [0, 2, 4, 6]).coef_
    array([1.6, 0. ])
    """

    lambda1: float = 0.01


@with_parameters
class RereRidge(RereLinearRegression):
    """`RereLinearRegression` with ``lambda2=0.01`` by default, as its first parameter.

    Examples
    --------
    >>> RereRidge(1.25).fit([[0], [1], [2], [3]], [0, 2, 4, 6]).coef_
    array([1.])
    """

    lambda1: float = field(default=0.0, kw_only=True)
    lambda2: float = 0.01
