"""Predicts each training row from the trees that did not see it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._design import StoreScores
from pyml.metrics import RegressionMetrics
from pyml.tree._predictor import Predictor
from pyml.tree._table import Table
from pyml.tree._trees import Trees


class OutOfBag:
    """Rows that every tree saw have no prediction, and are left out of the score."""

    def __init__(
        self, trees: Trees, in_bag: NDArray[np.uint8], targets: Floats, weights: Floats | None
    ) -> None:
        self.trees, self.targets, self.predictor = trees, targets, Predictor(trees, None, in_bag)
        self.n_votes = np.full(len(targets), len(in_bag), np.int32)
        for seen in in_bag:
            self.n_votes -= np.unpackbits(seen, count=len(targets), bitorder="little")
        self.weights = (self.n_votes > 0) * (1.0 if weights is None else weights)

    def predict(self, table: Table, threads: int) -> Floats:
        """Shape (n_rows, n_outputs), with NaN for rows without a vote."""
        outputs = np.empty((table.n_rows, len(self.trees.base)))
        self.predictor.sweep(table, StoreScores(outputs), threads)
        outputs *= (self.trees.divisor / np.where(self.n_votes > 0, self.n_votes, np.nan))[:, None]
        return outputs

    def score(self, outputs: Floats) -> float:
        """Accuracy or R²; NaN if no row has a vote."""
        if not self.weights.any():
            return np.nan
        if self.trees.outputs[0] < 0:
            return float(np.average(outputs.argmax(axis=1) == self.targets, weights=self.weights))
        predictions = np.nan_to_num(outputs[:, 0])
        return RegressionMetrics.compute(self.targets, predictions, sample_weight=self.weights).r2

    def importances(
        self,
        table: Table,
        columns: list[int],
        shuffle: Callable[[], NDArray[np.intp]],
        threads: int,
    ) -> Floats:
        """How far the score falls when each of some columns is shuffled."""
        falls, baseline = np.zeros(table.n_columns), self.score(self.predict(table, threads))
        for column in columns:
            falls[column] = baseline - self.score(
                self.predict(table.shuffled(column, shuffle()), threads)
            )
        return falls
