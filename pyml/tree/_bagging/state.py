"""A fitted forest."""

import zlib
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._linalg import RowStep, StoreScores
from pyml._linalg.classes import BestClass, Probabilities
from pyml._state import Sizes, record, row_data
from pyml._uncertainty import (
    CalibratedScores,
    Estimate,
    HeldOut,
    Intervals,
    LabelSets,
    ShareCalibration,
)
from pyml.tree._bagging.calibration import (
    OutOfBagSample,
    calibrate_votes,
    estimate_from,
    leaf_origins,
)
from pyml.tree._bagging.out_of_bag import oob_score
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._model.format_1 import ensemble_fields
from pyml.tree._model.nodes import Nodes
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.router import Router
from pyml.tree._model.trees import CLASS_LEAVES, VECTOR_LEAVES


@record("trees.forest")
class ForestState(TreeEnsemble):
    """The trees, and what their out-of-bag rows have shown.

    `in_bag` has for each tree a bit for each row that it drew, and `target_checksum` is the CRC of
    those rows' targets.
    """

    _: KW_ONLY
    impurity_decrease: Annotated[Floats, "float[d]"]
    class_weights: dict[Any, float]
    oob_score: float | None = None
    calibration: ShareCalibration | None = None
    oob_outputs: Annotated[Floats, "float[n, k]"] | None = row_data(default=None)
    in_bag: Annotated[NDArray[np.uint8], "byte[m, *]"] | None = row_data(default=None)
    target_checksum: int | None = row_data(default=None)

    def with_calibration(
        self, held: OutOfBagSample, calibrates_votes: bool | None, threads: int
    ) -> Self:
        """Learn intervals or sets of labels, and on request probabilities, from held-out rows."""
        if not len(self.classes):
            origins = leaf_origins(self.trees)
            estimate = estimate_from(
                held.matrix, held.outputs(self.trees, threads, origins), origins
            )
            intervals = Intervals.fit(
                self.columns,
                estimate,
                held.targets,
                held.weights,
                self.feature_importances,
                threads,
            )
            return replace(self, intervals=intervals)
        trees, calibration, probabilities = calibrate_votes(
            self.trees, held, calibrates_votes, threads
        )
        label_sets = LabelSets.fit(probabilities, held.targets.astype(np.intp), held.weights)
        return replace(self, trees=trees, calibration=calibration, label_sets=label_sets)

    def with_out_of_bag(
        self, means: Floats, in_bag: NDArray[np.uint8], targets: Floats, weights: Floats | None
    ) -> Self:
        """`means` are every training row's, over the trees that did not draw it."""
        outputs = self.calibrated(means)
        return replace(
            self,
            oob_score=oob_score(self.trees, outputs, targets, weights),
            oob_outputs=outputs,
            in_bag=in_bag,
            target_checksum=zlib.crc32(targets.tobytes()),
        )

    def was_fitted_to(self, targets: Floats) -> bool:
        """Whether `in_bag` is about rows with these targets, in this order."""
        has_all_rows = self.in_bag is not None and self.in_bag.shape[1] == (len(targets) + 7) // 8
        return has_all_rows and zlib.crc32(targets.tobytes()) == self.target_checksum

    def outputs(self, matrix: FeatureMatrix, threads: int) -> Floats:
        """Predictions or probabilities, of shape (n_rows, n_outputs)."""
        if self.calibration is None:
            return self.scores(matrix, threads)
        probabilities = np.empty((matrix.n_rows, len(self.classes)))
        self.sweep(
            matrix, CalibratedScores(self.calibration, Probabilities(probabilities)), threads
        )
        return probabilities

    def best_labels(self, matrix: FeatureMatrix, threads: int) -> NDArray[Any]:
        best = np.empty(matrix.n_rows, np.intp)
        step: RowStep = BestClass(best)
        if self.calibration is not None:
            step = CalibratedScores(self.calibration, step)
        self.sweep(matrix, step, threads, True)
        return self.classes.take(best)

    def calibrated(self, means: Floats) -> Floats:
        return means if self.calibration is None else self.calibration(means)

    def explain(self, matrix: FeatureMatrix, threads: int) -> Floats:
        effects = super().explain(matrix, threads)
        return effects if self.calibration is None else self.calibration.carry(effects)

    def estimate(self, matrix: FeatureMatrix, threads: int) -> Estimate:
        """With the spread of the trees' predictions."""
        origins, predictor = self._moments
        moments = np.empty((matrix.n_rows, 2 * len(origins)))
        predictor.sweep(matrix, StoreScores(moments), threads)
        return estimate_from(matrix, moments, origins)

    def _predictor_with(self, router: Router | None) -> Predictor:
        if (calibration := self.calibration) is None:
            return super()._predictor_with(router)
        return Predictor(self._nodes, router, None, calibration.odds(), calibration.floor)

    @cached_property
    def _moments(self) -> tuple[Floats, Predictor]:
        origins = leaf_origins(self.trees)
        return origins, Predictor(Nodes(self.trees, origins), None)

    @property
    def held_out(self) -> HeldOut | None:
        if self.oob_outputs is None:
            return None
        rows = np.flatnonzero(~np.isnan(self.oob_outputs[:, 0]))
        return HeldOut(rows, self.oob_outputs[rows])

    @property
    def oob_decision_function(self) -> Floats | None:
        return self.oob_outputs

    @property
    def oob_prediction(self) -> Floats | None:
        outputs = self.oob_outputs
        return outputs if outputs is None or outputs.shape[1] > 1 else outputs[:, 0]

    def is_sound(self, sizes: Sizes) -> bool:
        n_classes = len(self.classes)
        output = CLASS_LEAVES if n_classes else VECTOR_LEAVES if sizes["k"] > 1 else 0
        return (
            super().is_sound(sizes)
            and self.derived is None
            and (self.calibration is None or n_classes > 0)
            and n_classes in (0, sizes["k"])
            and bool((self.trees.outputs == output).all())
        )

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        outputs = old.get("oob_decision_function_", old.get("oob_prediction_"))
        return cls(
            **ensemble_fields(old, columns),
            impurity_decrease=old["impurity_decrease_"],
            class_weights=old.get("class_weights_", {}),
            oob_score=old.get("oob_score_"),
            oob_outputs=None if outputs is None else outputs.reshape(len(outputs), -1),
            in_bag=old["_in_bag_"],
            target_checksum=old["_target_checksum_"],
        )

    @classmethod
    def parameters_from_format_1(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        """`oob_score=True` was the default, and meant what None means now."""
        return parameters | ({"oob_score": None} if parameters["oob_score"] is True else {})
