"""Supervised UMAP: neighbours whose targets differ count for less."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from pyml._core.arrays import Codes, Data, Floats, Indices, Singles
from pyml._data.cells import as_cell
from pyml._data.factorize import factorize
from pyml._data.vectors import as_array, check_length, check_present

TARGET_METRICS = ("auto", "categorical", "l2")
FEW_CLASSES = 20  # more whole numbers than this, unless they are codes, are ages or prices
# As in umap-learn at target_weight=0.5: another class weighs exp(-5), and an unknown one exp(-1).
PENALTY, UNKNOWN_PENALTY = 5.0, 1.0
LARGEST_PENALTY = 80.0  # exp(-80) is still a float32
FAR_RANKS = 0.2  # values this share of the rows apart are as different as two classes
MOST_RESTORED = 10.0  # undoes an unknown label's factor, but not that of another class


class Target(NamedTuple):
    """One column of y: class codes, or else ranks from 0 to 1. NaN marks a row without a value."""

    values: Floats
    is_categorical: bool

    def take(self, rows: Indices) -> "Target":
        return Target(self.values[rows], self.is_categorical)

    def of_points(self, places: Indices, n_points: int) -> "Target":
        """Copies of a row share the mean of their values, and a class only if they agree on it."""
        is_known = ~np.isnan(self.values)
        places, values = places[is_known], self.values[is_known]
        counts = np.bincount(places, minlength=n_points)
        means = np.bincount(places, values, n_points) / np.where(counts > 0, counts, np.nan)
        if self.is_categorical:
            means[places[values != means[places]]] = np.nan
        return Target(means, self.is_categorical)

    def penalties(self, neighbours: Codes, largest: float) -> Floats:
        """From 0 to `largest`, for each point and each of its neighbours."""
        gaps = np.abs(self.values[neighbours] - self.values[:, None])
        known = largest * np.minimum(gaps if self.is_categorical else gaps / FAR_RANKS, 1)
        if not self.is_categorical:  # some neighbour always has the nearest value
            known -= np.fmin.reduce(known, axis=1, keepdims=True)
        return np.where(np.isnan(gaps), UNKNOWN_PENALTY * min(1, largest / PENALTY), known)


def read_targets(y: Data, n_rows: int, metric: str) -> list[Target]:
    """A target for each column of y."""
    check_present(y, "y")
    if metric == "auto" and str(getattr(y, "dtype", "")) == "category":
        metric = "categorical"
    # NumPy would spell a NaN or a -1 among strings as one more string.
    values: Data = np.array(y, object) if isinstance(y, list | tuple) else y
    values = as_array(values.toarray() if sparse.issparse(values) else values)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(f"y must be a non-empty vector or matrix, not of shape {values.shape}.")
    check_length(len(values), n_rows, "y")
    return [_read_column(column, metric) for column in values.reshape(n_rows, -1).T]


def describe(targets: list[Target]) -> str | None:
    """The `target_metric` that was applied to each column."""
    return ", ".join("categorical" if target.is_categorical else "l2" for target in targets) or None


def supervised(
    weights: Singles, neighbours: Codes, targets: list[Target], target_weight: float
) -> Singles:
    """Each weight times exp(-penalty), where the penalty grows with the gap between the targets."""
    odds = target_weight / (1 - target_weight) if target_weight < 1 else math.inf
    largest = min(PENALTY * odds, LARGEST_PENALTY)
    penalties = sum(target.penalties(neighbours, largest) for target in targets) / len(targets)
    lowered = weights * np.exp(-penalties)
    # A row's best neighbour gets weight 1 again, unless that would tie it to another class.
    lowered /= np.maximum(lowered.max(axis=1, keepdims=True), 1 / MOST_RESTORED)
    return np.asarray(lowered, np.float32)


def _read_column(column: NDArray[Any], metric: str) -> Target:
    if column.dtype.kind in "cV":
        raise ValueError(f"y must hold labels or real numbers, not {column.dtype}.")
    if column.dtype.kind in "biuf":
        numbers = column.astype(np.float64)
    elif column.dtype.kind in "mM":
        numbers = np.where(np.isnat(column), np.nan, column.astype(np.int64))
    else:
        try:
            codes, firsts = factorize(column)
        except TypeError as error:
            raise ValueError(f"Unknown label type in y: {error}.") from None
        cells = [as_cell(label) for label in column[firsts]]
        if all(isinstance(cell, int | float | None) for cell in cells):
            numbers = np.array(cells, np.float64)[codes]
        elif metric == "l2":
            raise ValueError('y must hold numbers with target_metric="l2".')
        else:
            is_unknown = np.array([cell is None or cell == -1 for cell in cells])
            return Target(np.where(is_unknown[codes], np.nan, codes), True)
    if np.isinf(numbers).any():
        raise ValueError(f"y contains infinity, first in row {np.isinf(numbers).argmax()}.")
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if metric == "l2" or (metric == "auto" and not _are_classes(distinct)):
        n_known = max(1, np.count_nonzero(~np.isnan(numbers)))
        return Target(rankdata(numbers, nan_policy="omit") / n_known, False)
    # -1 marks an unlabelled row, unless it is one of two classes or other labels are negative.
    marks_unknown = len(distinct) > 2 and distinct[0] == -1
    is_unknown = np.isnan(numbers) | (marks_unknown & (numbers == -1))
    return Target(np.where(is_unknown, np.nan, distinct.searchsorted(numbers)), True)


def _are_classes(distinct: Floats) -> bool:
    """Whole numbers that are few, or that count up from about 0 as codes do, with few gaps."""
    if (distinct != np.round(distinct)).any():
        return False
    is_few = len(distinct) <= FEW_CLASSES
    return is_few or bool(-1 <= distinct[0] <= 1 and distinct[-1] <= 1.1 * len(distinct))
