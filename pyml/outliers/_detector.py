"""scikit-learn's interface for outliers, from a score that is lower for odder rows."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import check_number
from pyml._state import Fitted, Sizes, Snapshot, State


@dataclass(frozen=True)
class OutlierResult:
    """How many of the training rows scored below the `offset`."""

    offset: float
    n_outliers: int
    n_rows: int


@dataclass(frozen=True, eq=False)
class OutlierState(State):
    """What the state of every detector has."""

    _: KW_ONLY
    offset: float
    n_outliers: int
    n_rows: int

    def is_sound(self, sizes: Sizes) -> bool:
        return bool(np.isfinite(self.offset)) and 0 <= self.n_outliers <= self.n_rows


class OutlierDetector(OutlierMixin, Estimator, ABC):
    """Calls a row an outlier if it scores below `offset_`."""

    _state = Snapshot(OutlierState)
    offset_ = Fitted[float]()

    @abstractmethod
    def _scores(self, matrix: Matrix, state: Any, threads: int) -> Floats:
        """The scores of encoded rows, under this state."""

    @property
    def result_(self) -> OutlierResult:
        """The outcome of the fit."""
        state = self._state
        return OutlierResult(state.offset, state.n_outliers, state.n_rows)

    def score_samples(self, X: Data) -> Floats:
        """Each row's score: the lower, the odder."""
        return self._score_rows(X, self._state)

    def decision_function(self, X: Data) -> Floats:
        """Each row's score less `offset_`, which is negative for an outlier."""
        state = self._state
        return self._score_rows(X, state) - state.offset

    def predict(self, X: Data) -> Indices:
        """-1 for each outlier, and 1 for the other rows."""
        return verdicts(self.decision_function(X))

    def _score_rows(self, X: Data, state: OutlierState) -> Floats:
        matrix = self._encode(X, state)
        with self._computing(state.columns.names) as threads:
            return self._scores(matrix, state, threads)


def check_contamination(value: Any, name: str = "contamination") -> float:
    """The share of the training rows to call outliers. Over half would make them the rule."""
    return check_number(name, value, 0, 0.5, above=True)


def verdicts(decisions: Floats) -> Indices:
    """-1 where a decision is negative, and else 1."""
    return np.where(decisions < 0, -1, 1)
