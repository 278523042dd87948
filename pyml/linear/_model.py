"""What linear estimators share: terms, scores, starting weights, and the end of a fit."""

import warnings
from abc import ABC
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats, Matrix
from pyml._core.threads import thread_count
from pyml._data import Columns, check_features, check_flag, check_weights
from pyml._linalg import RowStep, StoreScores, make_design
from pyml._source import Block, Source, computed
from pyml._state import Fitted, Snapshot
from pyml._terms import Request, Terms, Widening, fit_on_later_batch, fit_on_terms
from pyml.linear._history import History
from pyml.linear._path import PenaltyPath
from pyml.linear._settings import LinearParameters, RegularizationType, Settings
from pyml.linear._solvers import Solution, SolverOptions, Start
from pyml.linear._state import LinearState

_State = TypeVar("_State", bound=LinearState)

USERS_CALL = 4  # the stack level of the caller of `fit`, from a method that `_fit` calls


class LinearModel(LinearParameters, Estimator, ABC):
    """An estimator whose scores are X @ coef_.T + intercept_."""

    _state = Snapshot(LinearState)

    coef_ = Fitted[Floats]()
    intercept_ = Fitted[Floats | float]()
    term_names_ = Fitted[list[str]]()
    omitted_terms_ = Fitted[list[str]]()
    reference_levels_ = Fitted[dict[str, Any]]()
    lambda1_ = Fitted[float]()
    lambda2_ = Fitted[float]()
    penalty_factors_ = Fitted[Floats | None]()
    path_ = Fitted[PenaltyPath | None]()
    regularization_ = Fitted[RegularizationType]()
    loss_ = Fitted[float]()
    n_iter_ = Fitted[int]()
    converged_ = Fitted[bool]()
    history_ = Fitted[History | None]()

    @property
    def penalty(self) -> Any:
        """The custom penalty. Without one, a fitted L1 model answers "l1".

        Only by that word does `SelectFromModel` know to keep every column that is not zero.
        """
        custom = vars(self)["penalty"]
        is_l1 = custom is None and self.__sklearn_is_fitted__() and self._state.lambda1 > 0
        return "l1" if is_l1 else custom

    @penalty.setter
    def penalty(self, custom: Any) -> None:
        vars(self)["penalty"] = custom

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters as they were given."""
        parameters: dict[str, Any] = super().get_params(deep)  # type: ignore[no-untyped-call]
        return parameters | {"penalty": vars(self)["penalty"]}

    @property
    def regularization_description(self) -> str:
        """The penalty that the parameters ask for, or else the one that the fit took, in words."""
        settings = self._current_settings()
        lambda1, lambda2, *_ = settings
        first, second = (
            f"{name}=auto" if strength is None else f"{name}={strength:g}"
            for name, strength in zip(
                ("lambda1", "lambda2"), settings.search or settings, strict=False
            )
        )
        return {
            RegularizationType.NONE: "no regularization",
            RegularizationType.L1: f"L1 (lasso), {first}",
            RegularizationType.L2: f"L2 (ridge), {second}",
            RegularizationType.ELASTIC_NET: f"elastic net, {first}, {second}",
        }[RegularizationType.infer(lambda1, lambda2)]

    def explain(self, X: Data) -> Floats:
        """What each column adds to each row's score, beyond what it adds on average in training.

        The shape is (n_rows, n_features + 1), or (n_rows, n_outputs, n_features + 1) for several
        outputs. The last entry is the mean score, so each row adds up to its own score.
        """
        state = self._state
        if (mean := state.mean) is None:
            raise ValueError("explain needs the means of the columns; fit this old model again.")
        terms = state.terms
        matrix = terms.filled(X, type(self).__name__)
        shares = np.empty((matrix.shape[0], len(state.intercepts), terms.columns.n_features + 1))
        for k, coef in enumerate(state.coef_matrix):
            shares[:, k, :-1] = terms.shares(matrix, coef, mean)
        shares[..., -1] = state.intercepts + state.coef_matrix @ mean
        return shares[:, 0] if len(state.intercepts) == 1 else shares

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def _request(self, settings: Settings, may_separate: bool = False) -> Request:
        """Under a penalty or a constraint, leaving out a level would favour it."""
        factors = settings.penalty_factors
        is_free = not settings.is_penalized or (factors is not None and not factors.all())
        needs_references = is_free and not settings.positive
        return Request(
            self.categorical_features, needs_references, settings.fit_intercept, may_separate
        )

    def _fit_batch(
        self,
        source: Source,
        settings: Settings,
        earlier: _State | None,
        learn: Callable[[Block, Terms, _State | None], _State],
    ) -> _State:
        """Call `learn` with a batch, its terms, and the earlier state in those terms."""
        if earlier is None:

            def first(encoded: Source, terms: Terms) -> _State:
                assert encoded.whole is not None
                return learn(encoded.whole, terms, None)

            return fit_on_terms(
                source, first, self._request(settings)._replace(is_first_batch=True)
            )

        def later(block: Block, terms: Terms) -> _State:
            has_grown = terms.n_columns > earlier.terms.n_columns
            before = earlier.widened(Widening(earlier.terms, terms)) if has_grown else earlier
            return learn(block, terms, before)

        assert source.whole is not None
        return fit_on_later_batch(source.whole, later, earlier.terms, type(self).__name__)

    def _current_settings(self) -> Settings:
        """With what the parameters leave to the data as the last fit found it."""
        settings = Settings.of(self)
        if not self.__sklearn_is_fitted__():
            return settings
        state = self._state
        settings = settings.for_terms(state.terms)
        if settings.standardizes or not settings.is_penalty_given:
            settings = settings._replace(penalty_factors=state.penalty_factors)
        if settings.search is not None:
            return settings._replace(lambda1=state.lambda1, lambda2=state.lambda2, search=None)
        return settings if settings.is_penalty_given else settings._replace(lambda2=state.lambda2)

    def _check_rows(
        self, X: Data, y: Data, sample_weight: Data, state: LinearState | None
    ) -> tuple[Block, Terms]:
        """Finite rows in memory, in the terms of the state or else as plain numbers."""
        X, y, sample_weight = computed(X, y=y, sample_weight=sample_weight)
        if state is None:
            matrix, names = check_features(X)
            terms = Terms(Columns(matrix.shape[1], names))
        else:
            matrix, terms = state.terms.filled(X, type(self).__name__), state.terms
        weights = check_weights(sample_weight, matrix.shape[0])
        return Block(0, matrix, y, weights, thread_count(self.n_jobs)), terms

    def _start(self, coef_init: Data, intercept_init: Data, n_outputs: int, terms: Terms) -> Start:
        """The given weights, or else under `warm_start` those of the last fit."""
        shape = n_outputs, terms.n_columns
        start = self._check_start(coef_init, intercept_init, shape, "_init")
        is_warm = check_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        if start.coef is not None or not is_warm:
            return start
        state = self._state
        coef = state.coef_matrix.copy()
        is_same_table = terms.columns.labels == state.columns.labels
        if is_same_table and not (terms.is_plain and state.terms.is_plain):
            # Other rows have other levels, in another order.
            by_name = dict(zip(state.term_names, coef.T, strict=True))
            coef = np.column_stack([by_name.get(name, 0 * coef[:, 0]) for name in terms.labels])
        if coef.shape != shape:
            raise ValueError(
                f"warm_start needs weights of shape {shape}, but the last fit's are {coef.shape}."
            )
        return Start(coef, state.intercepts * self.fit_intercept)

    def _check_start(
        self, coef: Data, intercept: Data, shape: tuple[int, int], suffix: str
    ) -> Start:
        """Weights that the user gave as `coef` and `intercept`, each followed by the suffix."""
        coef = _check_parameters(f"coef{suffix}", coef, shape)
        intercept = _check_parameters(f"intercept{suffix}", intercept, shape[:1])
        if intercept is not None and intercept.any() and not self.fit_intercept:
            raise ValueError(f"intercept{suffix} is given, but fit_intercept is False.")
        return Start(np.zeros(shape) if coef is None and intercept is not None else coef, intercept)

    def _scores(self, X: Data, state: LinearState) -> Floats:
        """Scores of shape (n_rows, n_outputs)."""
        matrix = state.terms.encode(X, type(self).__name__)
        scores = np.empty((matrix.shape[0], state.coef.size // matrix.shape[1]))
        self._sweep(matrix, state, StoreScores(scores))
        return scores

    def _sweep(self, matrix: Matrix, state: LinearState, step: RowStep) -> None:
        """Hand the scores to a step that stores its result and counts those that are not finite."""
        coef, bias, threads = state.coef_matrix, state.intercepts, thread_count(self.n_jobs)
        if not make_design(matrix, threads).sweep(coef, bias, step, False, skip_zeros=False)[0]:
            return
        if state.terms.is_plain:  # then nothing has looked for gaps yet
            matrix = state.terms.filled(matrix)
        if make_design(matrix, threads).sweep(coef, bias, step, False, skip_zeros=False)[0]:
            raise ValueError("X holds values so large that the prediction overflows.")

    def _adopt(
        self, state: LinearState, options: SolverOptions, stack_level: int, is_batch: bool = False
    ) -> None:
        """End a fit. A warning that is raised as an error leaves the model as it was."""
        if state.separable and state.is_plain:
            if not is_batch:  # later batches may yet overlap with this one
                warnings.warn(
                    "Perfect separation: some rows can be fitted without error, so the weights "
                    "have no finite optimum and the predictions are extreme. Set lambda2 above 0.",
                    stacklevel=stack_level,
                )
        elif not state.converged and options.tol >= 0:
            warnings.warn(
                f"{type(self).__name__} did not converge to tol={options.tol:g} in {state.n_iter} "
                f"iterations. {_advice(state, options)}",
                ConvergenceWarning,
                stacklevel=stack_level,
            )
        self._state = state


def of_one_target(solution: Solution) -> Solution:
    """Without the axis of the targets."""
    history = solution.history
    if history is not None and history.weights is not None and history.bias is not None:
        history = replace(history, weights=history.weights[:, 0], bias=history.bias[:, 0])
    intercept: Any = solution.intercept.item()
    return solution._replace(coef=solution.coef[0], intercept=intercept, history=history)


def _advice(state: LinearState, options: SolverOptions) -> str:
    if not isinstance(options.solver, str):
        return "The given Optimizer stopped short of the minimum."
    if state.n_iter < options.max_iter and state.has_bounded_scores:
        return "At the optimum some mean may be at the edge of its range; try the default link."
    if state.n_iter < options.max_iter:
        return "No step lowers the objective further: raise tol, or check a custom gradient."
    if options.solver == "auto":
        return "Raise max_iter or tol."
    return "Raise max_iter or tol, or leave solver and learning_rate at their defaults."


def _check_parameters(name: str, values: Data, shape: tuple[int, ...]) -> Floats | None:
    """Weights given by the user, as an array of `shape`. One output's may drop the first axis."""
    if values is None:
        return None
    array = np.array(values, dtype=np.float64)
    if array.shape not in (shape, shape[1:]) or not np.isfinite(array).all():
        expected = shape[1:] if shape[0] == 1 else shape
        raise ValueError(f"{name} must hold finite numbers in shape {expected}, not {array.shape}.")
    return np.broadcast_to(array, shape).copy()
