"""What the two ensembles share: parameters, members by name, and the fit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, get_tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Codes, Data, Floats, Indices
from pyml._data import RawTable, check_choice, check_weights, open_table, relative_weights
from pyml._data.vectors import check_length
from pyml._folds import indexable
from pyml._source import computed
from pyml._state import Fitted, Snapshot
from pyml.ensemble._members import Training, name_members, on_shared_rows, tune_members
from pyml.ensemble._state import EnsembleState, EnsembleStrategy

Shape = tuple[int, int]
ANY_SHAPE = (1000, 10)  # for the members that `get_params` shows, before there is an X

# The default linear members' ridge is a prior on standardised columns, under which the scores have
# this variance. Cross-validating it would take longer than all else in the fit.
PRIOR_VARIANCE = 4


def default_ridge(shape: Shape) -> dict[str, Any]:
    n_rows, n_columns = shape
    return {"lambda2": n_columns / (PRIOR_VARIANCE * n_rows), "penalty_factors": "standardize"}


class Unseen(NamedTuple):
    """outputs[member, row, output] for the `rows` that every member held out."""

    rows: Indices
    outputs: Floats
    targets: Any  # class codes, or a column for each target
    weights: Floats


@with_parameters
class Ensemble(Estimator, ABC):
    """Several models, whose predictions for held-out rows decide how they are combined."""

    strategy: EnsembleStrategy | str = "weighted_voting"
    random_state: int | np.random.RandomState | None = 0
    _: KW_ONLY
    estimators: Any = None
    weights: Any = None
    cv: Any = None
    member_parameters: Mapping[str, Any] | None = None
    categorical_features: Any = None
    n_jobs: int | None = None

    _state = Snapshot(EnsembleState)
    estimators_ = Fitted[dict[str, Any]]()
    weights_ = Fitted[Floats]()
    loss_ = Fitted[float]()
    strategy_ = Fitted[EnsembleStrategy]()

    _kind: ClassVar[str]  # "classifier" or "regressor"

    @abstractmethod
    def _default_members(self, shape: Shape) -> dict[str, Any]:
        """A forest, a linear model and a booster, in that order."""

    @abstractmethod
    def _read_targets(
        self, y: Data, n_rows: int, weights: Floats | None
    ) -> tuple[NDArray[Any], NDArray[Any] | None, Codes | None]:
        """y as the members take it, and any classes and codes."""

    @abstractmethod
    def _start(self, table: RawTable, data: Training, fitted: dict[str, Any]) -> Any:
        """The state of an even blend, which has learned nothing from held-out rows."""

    @abstractmethod
    def _learn(self, state: Any, data: Training, unseen: Unseen, weights: Floats | None) -> Any:
        """The state with these weights or else the best, and with what held-out rows say of it."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each member by its name, and its parameters as `name__parameter`."""
        parameters: dict[str, Any] = super().get_params(deep)  # type: ignore[no-untyped-call]
        with suppress(AttributeError, TypeError, ValueError):  # bad members are for `fit` to name
            for name, member in self._members().items() if deep else ():
                own = member.get_params().items()
                parameters |= {name: member} | {f"{name}__{key}": value for key, value in own}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Also takes `name__parameter` of a member, and `name` for another model or "drop"."""
        estimators = parameters.get("estimators", self.estimators)
        if all(key in vars(self) for key in parameters):
            return super().set_params(**parameters)
        names = self._default_members(ANY_SHAPE) if estimators is None else name_members(estimators)
        changes = {k: v for k, v in parameters.items() if k.partition("__")[0] in names}
        super().set_params(**{k: v for k, v in parameters.items() if k not in changes})
        changes = {**(self.member_parameters or {}), **changes}
        tune_members(self._given_members(), changes)  # refuses what a member does not have
        self.member_parameters = changes
        return self

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None) -> Self:
        """The weights reach every member. The rows of one of the `groups` are held out together."""
        self._state = self._fitted(X, y, sample_weight, groups, self.cv, self.weights)
        return self

    def optimize_weights(self, X: Data, y: Data, k: Any = 5, sample_weight: Data = None) -> Self:
        """Set `weights` to those with the least loss on k-fold predictions.

        A fitted voting ensemble uses them at once.
        """
        found = self._fitted(X, y, sample_weight, None, k, "auto")
        self.weights = found.weights
        if self.__sklearn_is_fitted__():
            state = self._state
            if state.strategy == found.strategy and len(state.weights) == len(found.weights):
                self._state = state.weighted_as(found)
        return self

    def _fitted(
        self, X: Data, y: Data, sample_weight: Data, groups: Data, cv: Any, weights: Any
    ) -> Any:
        X, y, sample_weight, groups = computed(X, y=y, sample_weight=sample_weight, groups=groups)
        table = open_table(X)
        n_rows, n_columns = table.shape
        row_weights = relative_weights(check_weights(sample_weight, n_rows))  # for any library
        n_counted = n_rows if row_weights is None else int(np.count_nonzero(row_weights))
        members = self._members((n_counted, n_columns))
        if not members or any(get_tags(m).estimator_type != self._kind for m in members.values()):
            raise ValueError(f"estimators must hold one {self._kind} or more, and nothing else.")
        weights = _check_member_weights(weights, len(members), self._strategy())
        y, classes, codes = self._read_targets(y, n_rows, row_weights)
        if groups is not None:
            check_length(len(groups := np.asarray(groups)), n_rows, "groups")
        X, seed = indexable(table), self.random_state
        data = Training(X, y, classes, codes, row_weights, groups, cv, seed)

        state = self._start(table, data, {name: data.fit(m) for name, m in members.items()})
        found = [data.held_out(m, state.member_output) for m in state.estimators.values()]
        parts = [part for part in found if part is not None]
        if len(parts) == len(found) and len((shared := on_shared_rows(parts))[0]):
            rows, outputs = shared
            targets = y.reshape(n_rows, -1) if codes is None else codes
            counted = np.ones(len(rows)) if row_weights is None else row_weights[rows]
            unseen = Unseen(rows, state.as_counted(outputs), targets[rows], counted)
            with self._computing(table.names):
                return self._learn(state, data, unseen, weights)
        return state if weights is None else replace(state, weights=weights)

    def _amend_tags(self, tags: Tags) -> None:
        if self.estimators is None:
            tags.input_tags.allow_nan = True
            return
        inputs = [get_tags(member).input_tags for member in self._members().values()]
        tags.input_tags.allow_nan = all(tag.allow_nan for tag in inputs)
        tags.input_tags.sparse = all(tag.sparse for tag in inputs)

    def _matched(self, X: Data, state: EnsembleState) -> Any:
        """X with the columns of the fit, in their order, as any library takes it."""
        return indexable(state.columns.match(X, type(self).__name__))

    def _strategy(self) -> EnsembleStrategy:
        return EnsembleStrategy(check_choice("strategy", self.strategy, list(EnsembleStrategy)))

    def _members(self, shape: Shape = ANY_SHAPE) -> dict[str, Any]:
        return tune_members(self._given_members(shape), self.member_parameters or {})

    def _given_members(self, shape: Shape = ANY_SHAPE) -> dict[str, Any]:
        """The ensemble's own settings reach the default members, and its categories any member."""
        if self.estimators is None:
            members = self._default_members(shape)
            shared = {"random_state": self.random_state, "n_jobs": self.n_jobs}
        else:
            members, shared = name_members(self.estimators), {}
        if self.categorical_features is not None:
            shared["categorical_features"] = self.categorical_features
        changes = {
            f"{name}__{key}": value
            for name, member in members.items()
            for key, value in shared.items()
            if key in vars(member)
        }
        if self.estimators is None and hasattr(self.cv, "split"):
            changes["boosting__cv"] = self.cv
        return tune_members(members, changes)


def _check_member_weights(
    weights: Any, n_members: int, strategy: EnsembleStrategy
) -> Floats | None:
    """The weights scaled to sum to 1, or None if they are to be learned."""
    if weights is None:
        weights = "equal" if strategy == EnsembleStrategy.VOTING else "auto"
    elif strategy == EnsembleStrategy.STACKING:
        raise ValueError("Stacking learns its own coefficients, so it takes no weights.")
    if isinstance(weights, str):
        if check_choice("weights (unless numbers)", weights, ("auto", "equal")) == "auto":
            return None
        weights = np.ones(n_members)
    values = np.asarray(weights, np.float64)
    if values.shape != (n_members,) or not (values.min() >= 0 and 0 < values.sum() < np.inf):
        raise ValueError(f"weights must be {n_members} numbers, none negative and not all zero.")
    return np.asarray(values / values.sum())
