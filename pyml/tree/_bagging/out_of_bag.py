"""Predicts each training row from the trees that did not see it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._linalg import StoreScores
from pyml.metrics import RegressionMetrics
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.trees import CLASS_LEAVES, Trees


class OutOfBag:
    """`in_bag` has a row of bits for each tree, set for the rows that it saw."""

    def __init__(self, trees: Trees, in_bag: NDArray[np.uint8], n_rows: int) -> None:
        self.trees, self.predictor = trees, Predictor(trees, None, in_bag)
        self.n_votes = np.full(n_rows, len(in_bag), np.int32)
        for seen in in_bag:
            self.n_votes -= np.unpackbits(seen, count=n_rows, bitorder="little")

    def predict(self, table: FeatureMatrix, threads: int) -> Floats:
        """Shape (n_rows, n_outputs), with NaN for rows without a vote."""
        outputs = np.empty((table.n_rows, len(self.trees.base)))
        self.predictor.sweep(table, StoreScores(outputs), threads)
        outputs *= (self.trees.divisor / np.where(self.n_votes > 0, self.n_votes, np.nan))[:, None]
        return outputs

    def importances(
        self,
        table: FeatureMatrix,
        targets: Floats,
        weights: Floats | None,
        columns: list[int],
        shuffle: Callable[[], NDArray[np.intp]],
        threads: int,
    ) -> Floats:
        """How far the score falls when each of some columns is shuffled."""

        def score(rows: FeatureMatrix) -> float:
            return oob_score(self.trees, self.predict(rows, threads), targets, weights)

        falls, baseline = np.zeros(table.n_columns), score(table)
        for column in columns:
            falls[column] = baseline - score(table.shuffled(column, shuffle()))
        return falls


def oob_score(trees: Trees, outputs: Floats, targets: Floats, weights: Floats | None) -> float:
    """Accuracy or R² over the rows that have a vote; NaN if none has."""
    counts = ~np.isnan(outputs[:, 0]) * (1.0 if weights is None else weights)
    if not counts.any():
        return np.nan
    if trees.outputs[0] == CLASS_LEAVES:
        return float(np.average(outputs.argmax(axis=1) == targets, weights=counts))
    predictions = np.nan_to_num(outputs).reshape(targets.shape)
    return RegressionMetrics.compute(targets, predictions, sample_weight=counts).r2
