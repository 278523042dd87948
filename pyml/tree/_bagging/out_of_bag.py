"""Predicts each training row from the trees that did not draw it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._linalg import StoreScores
from pyml.metrics import r2_score
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.byte_plan import make_router
from pyml.tree._model.nodes import Nodes
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.trees import CLASS_LEAVES, Trees

UNPACKED_BYTES = 2**20  # at a time, which stay in the cache
FEWEST_ROUTED_ROWS = 2**14  # which repay planning the crowns for a single prediction


class OutOfBag:
    """For some rising `rows` of X. `in_bag` has for each tree a bit for each row that it drew.

    `origins` are those of `Nodes`.
    """

    def __init__(
        self, trees: Trees, in_bag: NDArray[np.uint8], rows: Indices, origins: Floats | None = None
    ) -> None:
        own_bits = np.empty((len(in_bag), (len(rows) + 7) // 8), np.uint8)
        self.n_votes = np.full(len(rows), len(in_bag), np.int32)
        stretch, places = in_bag[:, rows[0] // 8 : rows[-1] // 8 + 1], rows - rows[0] // 8 * 8
        is_run = rows[-1] - rows[0] < len(rows)
        step = max(1, UNPACKED_BYTES // (8 * stretch.shape[1]))
        for first in range(0, len(in_bag), step):
            bits = np.unpackbits(stretch[first : first + step], axis=1, bitorder="little")
            drawn = bits[:, places[0] : places[-1] + 1] if is_run else bits.take(places, axis=1)
            own_bits[first : first + step] = np.packbits(drawn, axis=1, bitorder="little")
            self.n_votes -= drawn.sum(axis=0, dtype=np.int32)
        self.trees, self.skipped = trees, own_bits
        self.nodes = Nodes(replace(trees, divisor=1.0), origins)

    def predict(self, matrix: FeatureMatrix, threads: int) -> Floats:
        """Shape (n_rows, n_outputs), with NaN for rows without a vote."""
        routes = matrix.n_rows >= FEWEST_ROUTED_ROWS and not matrix.is_shuffled
        router = make_router(self.trees, self.nodes, has_crowns=True) if routes else None
        outputs = np.empty((matrix.n_rows, self.nodes.n_outputs))
        Predictor(self.nodes, router, self.skipped).sweep(matrix, StoreScores(outputs), threads)
        outputs /= np.where(self.n_votes > 0, self.n_votes, np.nan)[:, None]
        return outputs

    def importances(
        self,
        matrix: FeatureMatrix,
        targets: Floats,
        weights: Floats | None,
        sources: Indices,
        shuffle: Callable[[], Indices],
        threads: int,
    ) -> Floats:
        """How far the score falls when the features that share a source are shuffled together."""

        def score(rows: FeatureMatrix) -> float:
            return oob_score(self.trees, self.predict(rows, threads), targets, weights)

        falls, baseline = np.zeros(sources.max() + 1), score(matrix)
        for column in np.unique(sources[self.trees.used_columns()]):
            features = np.flatnonzero(sources == column)
            falls[column] = baseline - score(matrix.shuffled(features, shuffle()))
        return falls


def oob_score(trees: Trees, outputs: Floats, targets: Floats, weights: Floats | None) -> float:
    """Accuracy or R² over the rows that have a vote; NaN if none has."""
    counts = ~np.isnan(outputs[:, 0]) * (1.0 if weights is None else weights)
    if not counts.any():
        return np.nan
    if trees.outputs[0] == CLASS_LEAVES:
        return float(np.average(outputs.argmax(axis=1) == targets, weights=counts))
    predictions = np.nan_to_num(outputs).reshape(targets.shape)
    return r2_score(targets, predictions, sample_weight=counts)
