"""Linear regression with optional L1 and L2 penalties."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import check_flag, check_integer, check_number
from pyml._loss import SquaredError
from pyml._source import Block, Source, in_memory
from pyml._state import Fitted, Snapshot
from pyml._supervised import Regressor
from pyml._terms import Terms, fit_on_terms
from pyml._uncertainty import Estimate, PredictsIntervals
from pyml.linear._custom_loss import CustomLossModel, objective_at
from pyml.linear._inference.least_squares import new_leverages
from pyml.linear._inference.summary import Refusal, Summary
from pyml.linear._model import USERS_CALL, of_one_target
from pyml.linear._penalties.choice import search_strengths
from pyml.linear._penalties.intercept import as_intercept, as_weight
from pyml.linear._regression_rows import (
    SummarizedRows,
    WholeRows,
    require_statistics,
    suits_statistics,
)
from pyml.linear._settings import Settings, has_fixed_strengths
from pyml.linear._solvers import ALWAYS_SUMMARIZED_COLUMNS, Start
from pyml.linear._state import RegressionState

MAX_INFERRED_COLUMNS = 4096  # for summary(); their statistics take 270 MB
NO_STATISTICS = (
    "needs statistics that fit keeps only for data with more rows than columns, and at most "
    "a few thousand columns. Train a new model with partial_fit, which always keeps them."
)
NO_STEPS = "would not act: solver='auto' takes no steps without an L1 penalty. Use 'lbfgs' or 'gd'."


@dataclass(frozen=True)
class RegressionResult:
    """The weights, the bias, the objective and R² on the training rows."""

    weights: Floats
    bias: Floats | float
    loss: float
    r2_score: float


@with_parameters
class RereLinearRegression(Regressor, CustomLossModel, PredictsIntervals):
    """Linear regression: least squares, ridge, lasso or elastic net.

    Minimises ``mean((X @ w + b - y)**2) / 2 + lambda1 * |w|_1 + lambda2 / 2 * |w|^2``. Tall data
    take one pass, ``n_rows * n_features**2 / 2`` multiplications and no copy of X. Where several
    weight vectors fit equally well, the shortest is returned.

    Parameters
    ----------
    lambda1, lambda2 : float or "auto", default 0
        Strengths of the L1 and L2 penalties, in the units of the data as given. "auto" chooses one
        by cross-validation.
    cv : int or splitter, optional
        The folds for "auto": five by default. With given strengths, `path_` shows their loss.
    one_standard_error : bool, default False
        Let "auto" take the strongest penalty whose loss is within one standard error of the best.
    penalty_factors : array of shape (n_features,) or "standardize", optional
        Multiplies both strengths, column by column; 0 leaves a column free. "standardize"
        penalises the weights as if each column had unit variance.
    positive : bool, default False
        Allow no negative weight. The intercept stays free.
    categorical_features : optional
        Columns of numbers to take as categories, as in the tree models. Text needs no mention.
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
        How near its minimum the objective must be, as a share. The gradient, with X and y scaled to
        unit variance, must be under it too. None runs exactly `max_iter` steps.
    warm_start : bool, default False
        Start any iterations from the weights of the last fit.
    n_jobs : int, optional
        Threads. The default uses every core that the process may use.
    verbose : bool, default False
        Show a progress bar for iterative solvers.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        A column of numbers is one term. A category has one for each level.
    term_names_ : list of str
        Such as "age" and "region=north".
    reference_levels_ : dict
        For each category of an unpenalised fit, the level that has no term.
    intercept_ : float or ndarray of shape (n_targets,)
    loss_, r2_score_ : float
        The objective and R² on the training rows.
    n_iter_ : int
    converged_ : bool
    lambda1_, lambda2_ : float
        The strengths of the fit.
    penalty_factors_ : ndarray of shape (n_terms,) or None
        Each term's factor on `lambda2_`.
    path_ : PenaltyPath or None
        What "auto" tried: the strengths, their weights and their held-out losses.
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

    lambda1: float | str = 0.0
    lambda2: float | str = 0.0
    _: KW_ONLY
    penalize_intercept: bool = False
    tol: float | None = 1e-8

    _state = Snapshot(RegressionState)

    r2_score_ = Fitted[float]()
    dual_gap_ = Fitted[float | None]()

    def _amend_tags(self, tags: Tags) -> None:
        super()._amend_tags(tags)
        tags.target_tags.multi_output = True

    @available_if(has_fixed_strengths)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows to those seen so far. The result is that of one `fit` on all of them.

        The model keeps square matrices as wide as X, which may have up to 10,000 columns.
        """
        earlier = self._state if self.__sklearn_is_fitted__() else None
        if earlier is not None and earlier.statistics is None:
            raise ValueError(f"partial_fit {NO_STATISTICS} Files need include_data=True for them.")
        settings = Settings.of(self)

        def learn(block: Block, terms: Terms, before: RegressionState | None) -> RegressionState:
            require_statistics("partial_fit", terms.n_columns, settings)
            with self._computing(terms.names):
                rows = SummarizedRows.of_batch(block, before)
                return self._learn(rows, terms, settings, Start(), keeps_statistics=True)

        source = in_memory(X, y, sample_weight, self.n_jobs)
        state = self._fit_batch(source, settings, earlier, learn)
        self._adopt(state, settings.options, USERS_CALL - 1)
        return self

    def predict(self, X: Data) -> Floats:
        """Predict in float64, in the shape that y had."""
        state = self._state
        scores = self._scores(X, state)
        return scores[:, 0] if state.coef.ndim == 1 else scores

    def predict_interval(self, X: Data, coverage: float = 0.9, **options: Data) -> Floats:
        """Bounds between which a new row's target lies with this chance, if its errors are normal.

        The shape is (n_rows, 2), or (n_rows, n_targets, 2). After `calibrate`, the bounds come from
        its rows' errors instead, whatever their distribution.
        """
        if options:
            raise TypeError(f"predict_interval does not take {sorted(options)}.")
        state = self._state
        with self._computing(state.terms.names) as threads:
            variance = None if state.intervals else state.estimate_errors(threads)
            if variance is None:
                return super().predict_interval(X, coverage)
            if check_number("coverage", coverage, 0, 1, above=True) == 1:
                raise ValueError("coverage must be below 1.")
            leverages = None
            if state.is_plain and state.statistics is not None:
                matrix = state.terms.filled(X, type(self).__name__)
                leverages = new_leverages(state.statistics, matrix, state.has_intercept, threads)
        scores, widths = self._scores(X, state), variance.half_widths(coverage, leverages)
        bounds = np.stack([scores - widths, scores + widths], axis=-1)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    @property
    def result_(self) -> RegressionResult:
        """The outcome of the fit, as one record."""
        state = self._state
        return RegressionResult(state.coef, state.intercept, state.loss, state.r2_score)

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
        state = self._state
        state.require_plain()
        target = check_integer("target", target, 0, len(state.coef_matrix) - 1)
        with self._computing(None) as threads:
            inference = state.infer(threads)
        if inference is None:
            raise ValueError(f"summary() {NO_STATISTICS}")
        if isinstance(inference, Refusal):
            raise inference.error(state.terms.names)
        names, terms = state.estimate_names(), state.estimates()[target]
        return inference.summary(names, terms, state.has_intercept, target, confidence, weights)

    def _fit(
        self,
        source: Source,
        coef_init: Data = None,
        intercept_init: Data = None,
        groups: Data = None,
    ) -> None:
        settings = Settings.of(self).with_groups(source.in_row_order(groups, "groups"))
        if settings.has_closed_form and not (coef_init is None and intercept_init is None):
            raise ValueError(f"coef_init and intercept_init {NO_STEPS}")

        def fit(source: Source, terms: Terms) -> RegressionState:
            whole = source.whole
            if whole is None:
                require_statistics("Linear regression on blocks", terms.n_columns, settings)
            rows: SummarizedRows | WholeRows
            with self._computing(terms.names) as threads:
                if whole is None or suits_statistics(whole, settings.for_terms(terms)):
                    rows = SummarizedRows.of(source.blocks, terms.n_columns, threads)
                else:
                    rows = WholeRows.of(whole)
                start = self._start(coef_init, intercept_init, rows.n_targets, terms)
                widest = MAX_INFERRED_COLUMNS if settings.is_plain else ALWAYS_SUMMARIZED_COLUMNS
                is_narrow = terms.n_columns <= widest
                return self._learn(rows, terms, settings, start, keeps_statistics=is_narrow)

        state = fit_on_terms(source, fit, self._request(settings))
        self._adopt(state, settings.options, USERS_CALL)

    def _learn(
        self,
        rows: SummarizedRows | WholeRows,
        terms: Terms,
        settings: Settings,
        start: Start,
        keeps_statistics: bool,
    ) -> RegressionState:
        if settings.has_closed_form and settings.options.tol < 0:
            raise ValueError(f"tol=None {NO_STEPS}")
        if self.penalty_factors is not None:
            settings = settings.for_terms(terms).for_columns(rows.spread(settings.fit_intercept))
        is_intercept_a_weight = self._penalizes_intercept(settings)
        if settings.search is not None:
            loss = settings.loss(SquaredError(rows.n_targets))
            settings, start = search_strengths(rows.blocks, loss, settings, start, rows.threads)
        if is_intercept_a_weight:
            no_intercept = settings._replace(fit_intercept=False)
            solution, scores, mean = rows.with_ones().solve(no_intercept, as_weight(start))
            solution = as_intercept(solution)
        else:
            solution, scores, mean = rows.solve(settings, start)
        kept = {}
        if keeps_statistics and isinstance(rows, SummarizedRows):
            kept = rows.remember(solution.coef, settings)
        return RegressionState.of(
            terms,
            mean[: terms.n_columns],
            of_one_target(solution) if rows.is_vector else solution,
            settings,
            r2_score=sum(scores) / len(scores),
            dual_gap=solution.dual_gap,
            **kept,
        )

    def _estimate(self, X: Data, state: RegressionState) -> Estimate:
        return Estimate(self._encode(X, state), self._scores(X, state))

    def _evaluate(
        self, block: Block, terms: Terms, coef: Data, intercept: Data
    ) -> tuple[float, Floats]:
        settings, rows = self._current_settings(), WholeRows.of(block)
        start = self._check_start(coef, intercept, (rows.n_targets, terms.n_columns), "")
        if is_weight := self._penalizes_intercept(settings):
            rows, start = rows.with_ones(), as_weight(start)
            settings = settings._replace(fit_intercept=False)
        with self._computing(terms.names):
            value, gradient = objective_at(rows.problem(settings), settings, start)
        gradient = gradient[:, :-1] if is_weight else gradient
        return value, gradient[0] if rows.is_vector else gradient

    def _penalizes_intercept(self, settings: Settings) -> bool:
        is_asked = check_flag("penalize_intercept", self.penalize_intercept)
        if is_asked and not settings.fit_intercept:
            raise ValueError("penalize_intercept is True, but fit_intercept is False.")
        if is_asked and (settings.positive or settings.search or self.penalty_factors is not None):
            raise ValueError("penalize_intercept takes no 'auto', positive or penalty_factors.")
        return is_asked and settings.is_penalized


@with_parameters
class RereLasso(RereLinearRegression):
    """`RereLinearRegression` with ``lambda1=0.01`` by default.

    Examples
    --------
    >>> RereLasso(0.5).fit([[0, 0], [1, 0.1], [2, 0], [3, 0.1]], [0, 2, 4, 6]).coef_
    array([1.6, 0. ])
    """

    lambda1: float | str = 0.01


@with_parameters
class RereRidge(RereLinearRegression):
    """`RereLinearRegression` with ``lambda2=0.01`` by default, as its first parameter.

    Examples
    --------
    >>> RereRidge(1.25).fit([[0], [1], [2], [3]], [0, 2, 4, 6]).coef_
    array([1.])
    """

    lambda1: float | str = field(default=0.0, kw_only=True)
    lambda2: float | str = 0.01
