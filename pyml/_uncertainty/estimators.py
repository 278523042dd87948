"""The methods by which an estimator says how sure it is."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml._data import check_targets, check_weights, encode_labels
from pyml._uncertainty.intervals import Estimate, Intervals
from pyml._uncertainty.label_sets import LabelSets

UNCALIBRATED = (
    "This {} has no errors on held-out rows to judge by; call calibrate(X, y) with rows that it "
    "was not fitted to."
)


class PredictsIntervals(Estimator, ABC):
    """A regressor whose state has the field `intervals: Intervals | None`."""

    def predict_interval(self, X: Data, coverage: float = 0.9, **options: Data) -> Floats:
        """The lower and upper bounds between which a new row's target lies with this chance.

        The shape is (n_rows, 2), or (n_rows, n_targets, 2) with several targets. The `options` are
        those of `predict`, such as an exposure.
        """
        state: Any = self._state
        if state.intervals is None:
            raise ValueError(UNCALIBRATED.format(type(self).__name__))
        bounds: Floats = state.intervals.bounds(self._estimate(X, state, **options), coverage)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def calibrate(self, X: Data, y: Data, sample_weight: Data = None, **options: Data) -> Self:
        """Learn the intervals anew from rows that the model was not fitted to.

        The predictions do not change. The `options` are those of `predict`.
        """
        state: Any = self._state
        estimate = self._estimate(X, state, **options)
        n_rows, n_targets = estimate.predictions.shape
        targets, weights = check_targets(y, n_rows), check_weights(sample_weight, n_rows)
        if targets.size != n_rows * n_targets:
            raise ValueError(f"y must have {n_targets} columns, as it had in fit.")
        importances = getattr(state, "feature_importances", None)
        with self._computing(state.columns.names) as threads:
            intervals = Intervals.fit(
                state.columns, estimate, targets, weights, importances, threads
            )
        self._state = replace(state, intervals=intervals)
        return self

    @abstractmethod
    def _estimate(self, X: Data, state: Any) -> Estimate:
        """The predictions of this state. It takes any options that `predict` takes."""


class PredictsSets(Estimator, ABC):
    """A classifier whose state has `classes`, and the field `label_sets: LabelSets | None`."""

    def predict_set(self, X: Data, coverage: float = 0.9, **options: Data) -> NDArray[np.bool_]:
        """For each row, the labels among which its true one lies with at least this chance.

        The result marks them in the order of `classes_`, with the shape (n_rows, n_classes). No set
        is empty. The `options` are those of `predict_proba`.
        """
        state: Any = self._state
        label_sets: LabelSets | None = state.label_sets
        if label_sets is None:
            raise ValueError(UNCALIBRATED.format(type(self).__name__))
        return label_sets.members(self._probabilities(X, state, **options), coverage)

    def calibrate(self, X: Data, y: Data, sample_weight: Data = None, **options: Data) -> Self:
        """Learn the sets anew from rows that the model was not fitted to.

        The probabilities do not change. The `options` are those of `predict_proba`.
        """
        state: Any = self._state
        probabilities = self._probabilities(X, state, **options)
        labels = encode_labels(y, len(probabilities))
        codes = labels.codes_among(state.classes, "y", "the model").astype(np.intp)
        weights = check_weights(sample_weight, len(codes))
        self._state = replace(state, label_sets=LabelSets.fit(probabilities, codes, weights))
        return self

    @abstractmethod
    def _probabilities(self, X: Data, state: Any) -> Floats:
        """Those of this state. It takes any options that `predict_proba` takes."""
