"""What a fitted ensemble holds."""

from typing import Annotated, Any, Self

from numpy.typing import NDArray
from sklearn.base import is_classifier

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._state import Choice, Sizes, State, record
from pyml.ensemble._blending import Stacker


class EnsembleStrategy(Choice):
    """How the members' answers are combined."""

    VOTING = "voting"
    WEIGHTED_VOTING = "weighted_voting"
    STACKING = "stacking"


@record("ensemble")
class EnsembleState(State):
    """Its `columns` are only names: each member reads the cells in its own way."""

    classes: Annotated[NDArray[Any], "labels[c]"]
    estimators: dict[Any, Any]
    weights: Annotated[Floats, "finite[m]"]
    member_accuracies: dict[Any, float]
    loss: float
    strategy: EnsembleStrategy
    stacker: Stacker | None

    def is_sound(self, sizes: Sizes) -> bool:
        return len(self.estimators) == sizes["m"] and all(
            is_classifier(member)
            and set(getattr(member, "classes_", [None])) <= set(self.classes)
            and getattr(member, "n_features_in_", sizes["d"]) == sizes["d"]
            for member in self.estimators.values()
        )

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        return cls(
            columns,
            old["classes_"],
            old["estimators_"],
            old["weights_"],
            old["member_accuracies_"],
            old["loss_"],
            old["strategy_"],
            old["_stacker_"] and Stacker(**old["_stacker_"]),
        )
