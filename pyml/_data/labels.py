"""Checks class labels and turns them into codes."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Data, Floats
from pyml._data.cells import Cell, as_cell, type_name
from pyml._data.codes import look_up
from pyml._data.factorize import factorize
from pyml._data.parameters import check_number
from pyml._data.vectors import as_array, as_vector, check_length, check_present

MAX_CLASSES = 10_000


class Labels(NamedTuple):
    """Sorted distinct labels, and each row's position among them."""

    classes: NDArray[Any]
    codes: Codes

    def codes_among(self, classes: NDArray[Any], name: str, source: str) -> Codes:
        """Each row's position among other classes, in any order, which must include these."""
        position = {label: code for code, label in enumerate(classes.tolist())}
        if unknown := [label for label in self.classes.tolist() if label not in position]:
            raise ValueError(f"{name} holds {unknown[:5]}, which {source} lacks.")
        return np.array([position[label] for label in self.classes.tolist()], np.int32)[self.codes]


def encode_labels(y: Data, n_rows: int | None, name: str = "y") -> Labels:
    """Strings, booleans, whole numbers or intervals, one per row and none missing."""
    values = _as_vector(y, name)
    check_length(len(values), n_rows, name)
    try:
        codes, first_rows = factorize(values)
    except TypeError as error:
        raise ValueError(f"Unknown label type in {name}: {error}.") from None
    classes = _check_classes(values[first_rows], first_rows, name)
    order = np.argsort(classes)
    return Labels(classes[order], look_up(np.argsort(order).astype(np.int32), codes))


def check_labels(
    y: Data, n_rows: int, weights: Floats | None, class_weight: Any
) -> tuple[Labels, Floats | None]:
    """A classifier's labels, and the weights times `class_weight`.

    A class whose rows all have weight zero is left out, and its rows get the code 0.
    """
    labels = encode_labels(y, n_rows)
    warn_of_lookalikes(labels.classes)
    weights = weigh_classes(labels, weights, class_weight)
    if weights is not None and not (kept := np.bincount(labels.codes, weights) > 0).all():
        renumbered = np.where(kept, np.cumsum(kept) - 1, 0).astype(np.int32)
        labels = Labels(labels.classes[kept], renumbered[labels.codes])
    if len(labels.classes) < 2:
        raise ValueError(
            f"A classifier needs two classes or more with weight, but y has only one class: "
            f"{labels.classes.tolist()}."
        )
    return labels, weights


def weigh_classes(labels: Labels, weights: Floats | None, class_weight: Any) -> Floats | None:
    """The weights times `class_weight`: None, "balanced", or a factor for some labels."""
    if class_weight is None:
        return weights
    classes = labels.classes.tolist()
    if isinstance(class_weight, Mapping):
        unknown = [label for label in class_weight if label not in classes]
        # A fold may lack a class, but an unknown label beside an unweighted one is a misspelling.
        if unknown and any(label not in class_weight for label in classes):
            raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
        factors = np.array([check_number("class_weight", class_weight.get(c, 1)) for c in classes])
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(labels.codes, weights, len(classes))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    return factors[labels.codes] if weights is None else factors[labels.codes] * weights


def warn_of_lookalikes(classes: NDArray[Any]) -> None:
    """Labels that differ only in case or surrounding spaces are usually one class, mistyped."""
    spellings = defaultdict(list)
    for label in classes.tolist():
        if isinstance(label, str):
            spellings[label.strip().casefold()].append(label)
    if groups := [group for group in spellings.values() if len(group) > 1]:
        warnings.warn(
            "These labels differ only in letter case or surrounding spaces, and count as separate "
            f"classes: {', '.join(map(str, groups[:10]))}.",
            stacklevel=4,
        )


def _as_vector(y: Data, name: str) -> NDArray[Any]:
    check_present(y, name)
    values = as_array(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would spell a NaN or a number among the strings as one more string.
        as_given = np.asarray(y, dtype=object)
        values = values if set(map(type, as_given.flat)) <= {str, np.str_} else as_given
    values = as_vector(values, name)
    if values.dtype.kind not in "biufUSOT":
        raise ValueError(f"Complex data not supported, nor dates: {name} has type {values.dtype}.")
    return values


def _check_classes(classes: NDArray[Any], first_rows: NDArray[Any], name: str) -> NDArray[Any]:
    if classes.dtype.kind == "O":
        cells = [label if isinstance(label, str) else as_cell(label) for label in classes]
        if None in cells:
            label, row = classes[cells.index(None)], first_rows[cells.index(None)]
            raise ValueError(f"{name} contains NaN or no label ({label!r}), first in row {row}.")
        types = sorted({_label_type(*pair) for pair in zip(classes, cells, strict=True)})
        if types not in (["text"], ["number"], ["interval"]):
            found = "mixes text and numbers" if types == ["number", "text"] else f"holds {types}"
            raise ValueError(f"Unknown label type: {name} {found}.")
        if types == ["number"]:
            classes = np.array(cells)
    if classes.dtype.kind == "f":
        for kind, bad in ("NaN", np.isnan(classes)), ("infinity", np.isinf(classes)):
            if bad.any():
                raise ValueError(f"{name} contains {kind}, first in row {first_rows[bad][0]}.")
        if (classes != np.round(classes)).any():
            raise ValueError(f"Unknown label type: {name} is continuous; use a regressor for it.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"{name} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes


def _label_type(label: Any, cell: Cell) -> str:
    if isinstance(cell, str):
        return "text" if isinstance(label, str) else type(label).__name__
    return "number" if isinstance(cell, float) else type_name(cell)
