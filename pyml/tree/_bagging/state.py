"""A fitted forest."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._state import Sizes, record, row_data
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._model.format_1 import ensemble_fields
from pyml.tree._model.trees import CLASS_LEAVES, VECTOR_LEAVES


@record("trees.forest")
class ForestState(TreeEnsemble):
    """`in_bag` has for each tree a bit for each row that it drew, of the rows whose targets have
    the CRC `target_checksum`.
    """

    _: KW_ONLY
    impurity_decrease: Annotated[Floats, "float[d]"]
    class_weights: dict[Any, float]
    oob_score: float | None
    oob_outputs: Annotated[Floats, "float[n, k]"] | None = row_data()
    in_bag: Annotated[NDArray[np.uint8], "byte[m, *]"] | None = row_data()
    target_checksum: int | None = row_data()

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
