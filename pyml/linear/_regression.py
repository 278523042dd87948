"""Linear regression with optional L1 and L2 penalties."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._data import check_features, check_flag, check_integer, check_targets, check_weights
from pyml._moments import column_moments
from pyml._moments.sufficient import SufficientStatistics
from pyml._source import Block, Blocks, Source, in_memory
from pyml._supervised import Regressor
from pyml.linear._inference.least_squares import ErrorMoments, LeastSquaresInference, measure_errors
from pyml.linear._inference.summary import Refusal, Summary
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


class RegressionMemory(NamedTuple):
    statistics: SufficientStatistics
    error_moments: ErrorMoments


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
    penalize_intercept: bool = False
    tol: float | None = 1e-8

    r2_score_: float = field(init=False)
    dual_gap_: float | None = field(init=False)
    _memory_: RegressionMemory | None = field(init=False)

    def _amend_tags(self, tags: Tags) -> None:
        tags.target_tags.multi_output = True

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows to those seen so far. The result is that of one `fit` on all of them.

        The model keeps square matrices as wide as X, which may have up to 10,000 columns.
        """
        settings = Settings.of(self)
        matrix, names = self._check_batch(X)
        earlier = self._kept_memory("partial_fit") if self.__sklearn_is_fitted__() else None
        blocks = in_memory(matrix, y, sample_weight, self.n_jobs).blocks.map(_with_targets)
        with self._computing(names) as threads:
            _require_statistics("partial_fit", matrix.shape[1], settings)
            statistics, is_vector = _statistics_of(blocks, matrix.shape[1])
            if earlier is not None:
                if _n_targets(statistics) != np.size(self.intercept_):
                    raise ValueError(
                        f"y has {_n_targets(statistics)} targets, but had "
                        f"{np.size(self.intercept_)} before."
                    )
                statistics = SufficientStatistics.merged([earlier.statistics, statistics], threads)
            fit = self._solve(statistics, settings, Start(), threads)
            memory = _remember(blocks, statistics, earlier, fit.coef, settings, threads)
        self._finish(fit, settings, memory, names, is_vector)
        return self

    def predict(self, X: Data) -> Floats:
        """Predict in float64, in the shape that y had."""
        scores = self._scores(X)
        return scores[:, 0] if self.coef_.ndim == 1 else scores

    @property
    def result_(self) -> RegressionResult:
        """The outcome of the fit, as one record."""
        self._require_fitted()
        return RegressionResult(self.coef_, self.intercept_, self.loss_, self.r2_score_)

    def summary(
        self, confidence: float = 0.95, *, target: int = 0, weights: str = "relative"
    ) -> Summary:
        """Standard errors, t and p values and confidence intervals of an unpenalised fit.

        Parameters
        ----------
        confidence : float, default 0.95
        target : int, default 0
            Which column of y.
        weights : {"relative", "counts"}, default "relative"
            By default only the ratios of the weights matter. Equal weights give the classical
            errors, and unequal ones the HC3 errors, which hold for survey, class and precision
            weights alike. With "counts", a row of weight 3 stands for three observations.
        """
        self._require_plain()
        memory = self._kept_memory("summary()")
        coef = self.coef_.reshape(-1, self.n_features_in_)
        target = check_integer("target", target, 0, len(coef) - 1)
        with self._computing(None) as threads:
            inference = LeastSquaresInference.of(*memory, coef, self._has_intercept_, threads)
        if isinstance(inference, Refusal):
            raise inference.error(self._fitted_names())
        terms = np.append(np.atleast_1d(self.intercept_)[target], coef[target])
        terms = terms[not self._has_intercept_ :]
        return inference.summary(self._column_labels(), terms, target, confidence, weights)

    def _fit(self, source: Source, coef_init: Data = None, intercept_init: Data = None) -> None:
        settings, source = Settings.of(self), source.numeric()
        blocks, n_columns = source.blocks.map(_with_targets), source.n_columns
        with self._computing(source.names) as threads:
            data: SufficientStatistics | tuple[Matrix, Floats, Floats | None]
            if source.whole is None or prefers_sketch(source.whole.X, settings):
                _require_statistics("Linear regression on blocks", n_columns, settings)
                data, is_vector = _statistics_of(blocks, n_columns)
                n_targets = _n_targets(data)
            else:
                [block] = blocks.collect()
                data = block.X, block.y.reshape(len(block.y), -1), block.weights
                n_targets, is_vector = data[1].shape[1], block.y.ndim == 1
            start = self._check_start(coef_init, intercept_init, (n_targets, n_columns), "_init")
            fit, memory = self._solve(data, settings, start, threads), None
            if isinstance(data, SufficientStatistics) and n_columns <= ALWAYS_SKETCHED_COLUMNS:
                memory = _remember(blocks, data, None, fit.coef, settings, threads)
        self._finish(fit, settings, memory, source.names, is_vector)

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
        data: SufficientStatistics | tuple[Matrix, Floats, Floats | None],
        settings: Settings,
        start: Start,
        threads: int,
    ) -> RegressionFit:
        if self._intercept_is_weight(settings):
            data = (
                data.with_ones()
                if isinstance(data, SufficientStatistics)
                else (with_ones(data[0]), *data[1:])
            )
            fit = self._solve(
                data, replace(settings, fit_intercept=False), as_weight(start), threads
            )
            return as_intercept(fit)
        if isinstance(data, SufficientStatistics):
            return fit_sketch(data, settings, start, threads)
        return fit_rows(*data, settings, start, threads)

    def _finish(
        self,
        fit: RegressionFit,
        settings: Settings,
        memory: RegressionMemory | None,
        names: list[str] | None,
        one_target: bool,
    ) -> None:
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
            _memory_=memory,
            **self._solver_report(replace(solution, history=history), settings),
        )

    def _kept_memory(self, purpose: str) -> RegressionMemory:
        if self._memory_ is None:
            raise ValueError(
                f"{purpose} needs statistics that fit keeps only for data with more rows than "
                f"columns, and at most {ALWAYS_SKETCHED_COLUMNS} columns. Train a new model with "
                "partial_fit, which always keeps them."
            )
        return self._memory_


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


def _with_targets(block: Block) -> Block | None:
    block = block._replace(y=check_targets(block.y, block.X.shape[0]))
    return block if block.has_weight else None


def _require_statistics(purpose: str, n_columns: int, settings: Settings) -> None:
    if settings.loss is not None:
        raise ValueError(f"{purpose} needs the squared loss; use fit with a custom loss.")
    if n_columns > MAX_ONLINE_COLUMNS:
        raise ValueError(f"{purpose} takes up to 10,000 columns, not {n_columns:,}.")


def _statistics_of(blocks: Blocks[Block], n_columns: int) -> tuple[SufficientStatistics, bool]:
    return blocks.map(_block_statistics).reduce_lists(_merged, n_columns**2)


def _block_statistics(block: Block) -> tuple[SufficientStatistics, bool]:
    Y = block.y.reshape(len(block.y), -1)
    return SufficientStatistics.of(block.X, Y, block.weights, block.threads), block.y.ndim == 1


def _merged(parts: list[tuple[SufficientStatistics, bool]]) -> tuple[SufficientStatistics, bool]:
    statistics, are_vectors = zip(*parts, strict=True)
    return SufficientStatistics.merged(statistics, 1), all(are_vectors)


def _n_targets(statistics: SufficientStatistics) -> int:
    return len(statistics.origin) - statistics.n_features


def _remember(blocks, statistics, earlier, coef, settings, threads) -> RegressionMemory:
    if settings.is_penalized:
        return RegressionMemory(statistics, ())
    errors = measure_errors(blocks, statistics, earlier, coef, settings.fit_intercept, threads)
    return RegressionMemory(statistics, errors)
