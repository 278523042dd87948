"""What a fitted ensemble holds, and how it combines what its members say."""

from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from pyml._attribution import through, through_log, through_softmax
from pyml._core.arrays import Floats
from pyml._data import Columns, encode_labels
from pyml._scoring import class_probabilities
from pyml._state import Choice, Sizes, State, record
from pyml._uncertainty import Intervals, LabelSets
from pyml.ensemble._blending import FLOOR, mix, stack


class EnsembleStrategy(Choice):
    """How the members' answers are combined."""

    VOTING = "voting"
    WEIGHTED_VOTING = "weighted_voting"
    STACKING = "stacking"


@record("ensemble")
class EnsembleState(State):
    """Each member reads the cells in its own way. Only stacking has `biases`."""

    _: KW_ONLY
    estimators: dict[Any, Any]
    strategy: EnsembleStrategy
    weights: Annotated[Floats, "finite[m]"]
    biases: Annotated[Floats, "finite[k]"] | None = None
    member_scores: Annotated[Floats, "float[m]"]
    loss: float = np.nan

    def member_output(self, member: Any, X: Any) -> Floats:
        """A member's predictions, with a column for each class or target."""
        raise NotImplementedError

    def as_counted(self, outputs: Floats) -> Floats:
        """outputs[member, row, output] as they enter the blend."""
        raise NotImplementedError

    def combine(self, outputs: Floats) -> Floats:
        """The ensemble's output, from the counted ones."""
        return mix(self.weights, outputs) + (0 if self.biases is None else self.biases)

    def predict(self, X: Any) -> Floats:
        """A member without weight is not asked."""
        pairs = zip(self.estimators.values(), self.is_used, strict=True)
        outputs = np.array([self.member_output(member, X) for member, is_used in pairs if is_used])
        return self.combine(self.as_counted(self._for_all_members(outputs)))

    @property
    def is_used(self) -> NDArray[np.bool_]:
        return np.asarray(self.weights != 0 if self.weights.any() else self.weights == 0)

    def weighted_as(self, other: Self) -> Self:
        """With the weights of another fit, and what follows from them."""
        return replace(other, columns=self.columns, estimators=self.estimators)

    def is_sound(self, sizes: Sizes) -> bool:
        widths = (getattr(m, "n_features_in_", sizes["d"]) for m in self.estimators.values())
        return len(self.estimators) == sizes["m"] and set(widths) == {sizes["d"]}

    def _member_effects(self, X: Any) -> Floats:
        """effects[member, row, output, column], which sum to the members' outputs."""
        effects = []
        for (name, member), is_used in zip(self.estimators.items(), self.is_used, strict=True):
            if is_used:
                own = member.explain(X) if hasattr(member, "explain") else None
                own = own if own is None else self._in_output_units(member, X, own)
                if own is None:
                    raise ValueError(f"The member {name!r} cannot explain its predictions.")
                effects.append(own)
        return self._for_all_members(np.array(effects))

    def _in_output_units(self, member: Any, X: Any, effects: Floats) -> Floats | None:
        raise NotImplementedError

    def _for_all_members(self, of_used: Floats) -> Floats:
        values = np.zeros((len(self.weights), *of_used.shape[1:]))
        values[self.is_used] = of_used
        return values


@record("ensemble.classifier")
class ClassifierState(EnsembleState):
    _: KW_ONLY
    classes: Annotated[NDArray[Any], "labels[k]"]
    label_sets: LabelSets | None = None

    floor: ClassVar[float] = FLOOR  # what stacking adds to a probability before taking its log

    def member_output(self, member: Any, X: Any) -> Floats:
        """Its probabilities, or its vote where that is all that counts or all that it has."""
        if self.strategy != EnsembleStrategy.VOTING and hasattr(member, "predict_proba"):
            return np.asarray(class_probabilities(member, X, self.classes))
        labels = encode_labels(member.predict(X), None)
        return np.eye(len(self.classes))[labels.codes_among(self.classes, "A prediction", "y")]

    def as_counted(self, outputs: Floats) -> Floats:
        if self.strategy != EnsembleStrategy.VOTING:
            return outputs
        return np.asarray(outputs.argmax(axis=2)[..., None] == np.arange(len(self.classes)), float)

    def combine(self, outputs: Floats) -> Floats:
        if self.biases is None:
            return mix(self.weights, outputs)
        return stack(self.weights, self.biases, outputs)

    def explain(self, X: Any) -> Floats:
        if self.strategy == EnsembleStrategy.VOTING:
            raise ValueError('Votes cannot be explained; use strategy="weighted_voting".')
        if self.biases is None:
            return mix(self.weights, self._member_effects(X))
        scores = mix(self.weights, through_log(self._member_effects(X), self.floor))
        scores[..., -1] += self.biases
        return through_softmax(scores)

    def is_sound(self, sizes: Sizes) -> bool:
        return super().is_sound(sizes) and all(
            is_classifier(member) and set(getattr(member, "classes_", [None])) <= set(self.classes)
            for member in self.estimators.values()
        )

    def _in_output_units(self, member: Any, X: Any, effects: Floats) -> Floats | None:
        """Members explain their probabilities or their log odds; of two classes, the second's."""
        if effects.ndim == 2:
            effects = np.stack([np.zeros_like(effects), effects], axis=1)
        options = (effects, through_softmax(effects)) if hasattr(member, "predict_proba") else ()
        return _that_sums_to(self.member_output(member, X), options)

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        return cls(
            columns,
            classes=old["classes_"],
            estimators=old["estimators_"],
            strategy=old["strategy_"],
            weights=old["weights_"],
            biases=old["_stacker_"] and old["_stacker_"]["bias"],
            member_scores=np.array(list(old["member_accuracies_"].values()), np.float64),
            loss=old["loss_"],
        )

    @classmethod
    def parameters_from_format_1(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        is_even = parameters["weights"] is None and parameters["strategy"].lower() != "stacking"
        return parameters | ({"weights": "equal"} if is_even else {})


@record("ensemble.regressor")
class RegressorState(EnsembleState):
    """`limits[member, target]` are the least and the greatest prediction that counts."""

    _: KW_ONLY
    limits: Annotated[Floats, "float[m, k, 2]"]
    is_one_target: bool
    intervals: Intervals | None = None

    def member_output(self, member: Any, X: Any) -> Floats:
        return np.asarray(member.predict(X), np.float64).reshape(-1, self.limits.shape[1])

    def as_counted(self, outputs: Floats) -> Floats:
        return np.asarray(outputs.clip(self.limits[:, None, :, 0], self.limits[:, None, :, 1]))

    def explain(self, X: Any) -> Floats:
        effects = mix(self.weights, through(self.as_counted, self._member_effects(X)))
        effects[..., -1] += 0 if self.biases is None else self.biases
        return effects

    def weighted_as(self, other: Self) -> Self:
        return replace(other, estimators=self.estimators, limits=self.limits)

    def without_data(self) -> Self:
        """The levels of categories serve only the widths of intervals."""
        is_kept = {
            j: self.intervals.needed_levels(j, count) if self.intervals else np.zeros(count, bool)
            for j, count in self.columns.n_levels.items()
        }
        return replace(self, columns=self.columns.keep_levels(is_kept))

    def is_sound(self, sizes: Sizes) -> bool:
        return (
            super().is_sound(sizes)
            and all(map(is_regressor, self.estimators.values()))
            and (self.intervals is None or self.intervals.agrees_with(self.columns))
        )

    def _in_output_units(self, member: Any, X: Any, effects: Floats) -> Floats | None:
        """Members explain their predictions, or under a log link the logarithms of those."""
        effects = effects[:, None] if effects.ndim == 2 else effects
        with np.errstate(over="ignore", invalid="ignore"):
            return _that_sums_to(self.member_output(member, X), (effects, through(np.exp, effects)))


def _that_sums_to(outputs: Floats, options: tuple[Floats, ...]) -> Floats | None:
    for effects in options:
        slack = 1e-5 * np.abs(effects).sum(axis=-1) + 1e-12
        if (
            effects.shape[:2] == outputs.shape
            and (np.abs(effects.sum(-1) - outputs) <= slack).all()
        ):
            return effects
    return None
