"""Averaging and stacking over any regressors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import Columns, RawTable, check_targets
from pyml._folds import take_rows
from pyml._state import Snapshot
from pyml._supervised import Regressor
from pyml._uncertainty import Estimate, Intervals, PredictsIntervals
from pyml.ensemble._blending import closest_mixture, closest_stack
from pyml.ensemble._ensemble import Ensemble, Shape, Unseen, default_ridge
from pyml.ensemble._members import Training
from pyml.ensemble._state import EnsembleStrategy, RegressorState
from pyml.linear import RereRidge
from pyml.tree import RereRandomForestRegressor, RereXGboostRegressor

# The default linear member counts within this many standard deviations of the mean of y. That is
# room for a trend to go on, and keeps one mistyped cell from ruling a prediction.
LINEAR_RANGE = 8
WIDE_COLUMNS = 200  # beyond, a forest that tries every column takes far longer than the booster


@dataclass(frozen=True)
class EnsembleRegressionResult:
    """`loss` and `member_errors` are root mean squared errors on held-out rows."""

    strategy: EnsembleStrategy
    weights: Floats
    member_errors: dict[str, float]
    loss: float


@with_parameters
class EnsembleRegressor(Regressor, Ensemble, PredictsIntervals):
    """Several regressors, combined by a plain mean, a weighted mean or stacking.

    At its defaults it is pyml's most accurate regressor, and takes raw tables. The parameters are
    those of `EnsembleClassifier`, but for these:

    Parameters
    ----------
    strategy : {"voting", "weighted_voting", "stacking"} or EnsembleStrategy
        "voting" is the mean of the members. "weighted_voting", the default, weighs them for the
        least held-out squared error. "stacking" fits a linear model to their held-out predictions,
        with an intercept and no negative coefficient.
    estimators : list of regressors or of (name, regressor), or a dict, optional
        By default "forest", "linear" and "boosting".

    Attributes
    ----------
    estimators_ : dict
        The fitted members by name.
    weights_ : ndarray of shape (n_members,)
    member_errors_ : dict
        Each member's held-out root mean squared error; NaN if there are under four rows.

    Examples
    --------
    >>> from pyml.datasets import load_concrete
    >>> X, y = load_concrete(return_X_y=True)
    >>> EnsembleRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    _state = Snapshot(RegressorState)

    _kind = "regressor"

    @property
    def member_errors_(self) -> dict[str, float]:
        return self.result_.member_errors

    @property
    def result_(self) -> EnsembleRegressionResult:
        """The outcome of the fit, as one record."""
        state = self._state
        errors = dict(zip(state.estimators, state.member_scores.tolist(), strict=True))
        return EnsembleRegressionResult(state.strategy, state.weights, errors, state.loss)

    def predict(self, X: Data) -> Floats:
        """The blend of the members' predictions."""
        state = self._state
        predictions = state.predict(self._matched(X, state))
        return predictions[:, 0] if state.is_one_target else predictions

    def explain(self, X: Data) -> Floats:
        """How far each column moves each prediction, from the `explain` of every member.

        The shape is (n_rows, n_features + 1), or (n_rows, n_targets, n_features + 1). The last
        entry is the expected output, so the entries sum to `predict`.
        """
        state = self._state
        effects = state.explain(self._matched(X, state))
        return effects[:, 0] if effects.shape[1] == 1 else effects

    def _amend_tags(self, tags: Tags) -> None:
        super()._amend_tags(tags)
        members = () if self.estimators is None else self._members().values()
        tags.target_tags.multi_output = all(get_tags(m).target_tags.multi_output for m in members)

    def _estimate(self, X: Data, state: RegressorState) -> Estimate:
        X = self._matched(X, state)
        return Estimate(self._encode(X, state), state.predict(X))

    def _default_members(self, shape: Shape) -> dict[str, Any]:
        tried: dict[str, Any] = {} if shape[1] <= WIDE_COLUMNS else {"max_features": "sqrt"}
        return {
            "forest": RereRandomForestRegressor(**tried),
            "linear": RereRidge(**default_ridge(shape)),
            "boosting": RereXGboostRegressor(),
        }

    def _read_targets(
        self, y: Data, n_rows: int, weights: Floats | None
    ) -> tuple[Floats, None, None]:
        return check_targets(y, n_rows), None, None

    def _start(self, table: RawTable, data: Training, fitted: dict[str, Any]) -> RegressorState:
        targets = data.y.reshape(len(data.y), -1)
        limits = np.tile([-np.inf, np.inf], (len(fitted), targets.shape[1], 1))
        if self.estimators is None and "linear" in fitted:
            mean = np.average(targets, 0, data.weights)
            room = LINEAR_RANGE * np.sqrt(np.average((targets - mean) ** 2, 0, data.weights))
            limits[list(fitted).index("linear")] = np.c_[mean - room, mean + room]
        return RegressorState(
            Columns.learn(table, self.categorical_features, data.weights),
            estimators=fitted,
            strategy=self._strategy(),
            weights=np.full(len(fitted), 1 / len(fitted)),
            member_scores=np.full(len(fitted), np.nan),
            limits=limits,
            is_one_target=data.y.ndim == 1,
        )

    def _learn(
        self, state: RegressorState, data: Training, unseen: Unseen, weights: Floats | None
    ) -> RegressorState:
        rows, outputs, targets, row_weights = unseen
        biases = None
        if state.strategy == EnsembleStrategy.STACKING:
            weights, biases = closest_stack(outputs, targets, row_weights)
        elif weights is None:
            weights = closest_mixture(outputs, targets, row_weights)
        state = replace(state, weights=weights, biases=biases)
        estimate = Estimate(self._encode(take_rows(data.X, rows), state), state.combine(outputs))
        squares = np.square(np.vstack([outputs, [estimate.predictions]]) - targets).mean(axis=2)
        errors = np.sqrt(np.average(squares, 1, row_weights))
        known = (getattr(m, "feature_importances_", None) for m in state.estimators.values())
        importances = next((values for values in known if values is not None), None)
        return replace(
            state,
            member_scores=errors[:-1],
            loss=float(errors[-1]),
            intervals=Intervals.fit(state.columns, estimate, targets, row_weights, importances),
        )
