"""What the last step of a graph gives, and the outputs that this becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml.export._graph.links import softmax
from pyml.export._graph.protobuf import Port, writable
from pyml.export._graph.values import Value, concatenate, take, zeros


@dataclass(frozen=True)
class Numbers:
    """A matrix of predictions or transformed columns. If `is_flat`, its one column is a vector."""

    matrix: Value
    n_columns: int
    is_flat: bool
    is_single: bool = False

    def outputs(self) -> dict[str, Port]:
        value, shape = self.matrix, (self.n_columns,)
        if self.is_flat:
            return {"prediction": Port(value.columns(0), np.float64, (), "as predict gives")}
        dtype = np.float32 if self.is_single else np.float64
        description = "as predict or transform gives"
        return {"prediction": Port(value.astype(dtype), dtype, shape, description)}


@dataclass(frozen=True)
class Labels:
    """`best` is each row's position in `classes`. An SVM has `scores` and no probabilities."""

    classes: NDArray[Any]
    best: Value
    probabilities: Value | None
    scores: Mapping[str, Port] = field(default_factory=dict)

    @classmethod
    def of_scores(cls, classes: NDArray[Any], scores: Value) -> Self:
        """From log odds. Two classes have one score, which is the second's."""
        if len(classes) == 2:
            scores = concatenate([zeros(scores, 1), scores])
        return cls(classes, scores.argmax(), softmax(scores))

    @classmethod
    def of_probabilities(cls, classes: NDArray[Any], probabilities: Value) -> Self:
        return cls(classes, probabilities.argmax(), probabilities)

    @property
    def plain_classes(self) -> NDArray[Any]:
        """Flags, 64-bit numbers or text."""
        classes, kind = self.classes, self.classes.dtype.kind
        if kind == "b" or classes.dtype == np.uint64:
            return classes
        if kind in "iuf":
            return classes.astype(np.float64 if kind == "f" else np.int64)
        texts = (
            label.decode(errors="backslashreplace") if kind == "S" else str(label)
            for label in classes.tolist()
        )
        return np.array([writable(text) for text in texts], object)

    def outputs(self) -> dict[str, Port]:
        classes = self.plain_classes
        ports = {"label": Port(take(classes, self.best), classes.dtype, (), "the likeliest class")}
        if self.probabilities is not None:
            description = "in the order of the classes in the metadata"
            shape = (len(classes),)
            ports["probabilities"] = Port(self.probabilities, np.float64, shape, description)
        return ports | dict(self.scores)


@dataclass(frozen=True)
class Clusters:
    """Each row's cluster, and what else the model says of the row."""

    labels: Value
    figures: Mapping[str, Port]
    description: str = "the cluster, or -1 for a row that is not finite"

    def outputs(self) -> dict[str, Port]:
        return {"label": Port(self.labels, np.int64, (), self.description), **self.figures}


Answer: TypeAlias = Numbers | Labels | Clusters
