"""How far two partitions of the same rows agree, whatever their groups are called."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Data, Floats
from pyml._data import check_choice, check_weights, relative_weights
from pyml._data.cells import as_cell
from pyml._data.factorize import factorize
from pyml._data.vectors import as_array, as_vector, check_length, check_present
from pyml.metrics._expected_information import expected_information

AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: float(np.sqrt(a * b)),
    "min": min,
    "max": max,
}


def adjusted_rand_score(
    labels_true: Data, labels_pred: Data, *, sample_weight: Data = None
) -> float:
    """The share of pairs of rows that two partitions treat alike, with chance at 0 and all at 1.

    A pair weighs the product of its rows' weights.

    Examples
    --------
    >>> adjusted_rand_score(["a", "a", "b", "b"], [7, 7, -1, -1])
    1.0
    >>> adjusted_rand_score([0, 0, 1, 1], [0, 1, 0, 1])
    -0.5
    """
    return Contingency.of(labels_true, labels_pred, sample_weight).adjusted_rand()


def mutual_info_score(labels_true: Data, labels_pred: Data, *, sample_weight: Data = None) -> float:
    """What one partition tells of the other, in nats."""
    return Contingency.of(labels_true, labels_pred, sample_weight).information


def normalized_mutual_info_score(
    labels_true: Data,
    labels_pred: Data,
    *,
    average_method: str = "arithmetic",
    sample_weight: Data = None,
) -> float:
    """The mutual information over a mean of the two entropies: from 0 to 1.

    `average_method` is "arithmetic", "geometric", "min" or "max". Unrelated partitions score more
    the more groups they have, which `adjusted_mutual_info_score` corrects.
    """
    return Contingency.of(labels_true, labels_pred, sample_weight).normalized(average_method)


def adjusted_mutual_info_score(
    labels_true: Data, labels_pred: Data, *, average_method: str = "arithmetic"
) -> float:
    """The normalised mutual information, with its exact mean over shuffled labels moved to 0.

    Examples
    --------
    >>> round(adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    return Contingency.of(labels_true, labels_pred, None).adjusted(average_method)


@dataclass(frozen=True)
class Contingency:
    """The weight in each occupied cell of the table of two partitions, and in its margins.

    `first` and `second` give each cell's place. Equal weights are 1, and `weights` is then None.
    """

    cells: Floats
    first: NDArray[np.int64]
    second: NDArray[np.int64]
    weights: Floats | None

    @classmethod
    def of(cls, labels_true: Data, labels_pred: Data, sample_weight: Data) -> Self:
        first, n_first = _groups(labels_true, None, "labels_true")
        second, n_second = _groups(labels_pred, len(first), "labels_pred")
        weights = relative_weights(check_weights(sample_weight, len(first)))
        places = np.multiply(first, n_second, dtype=np.int64)
        places += second
        if weights is not None:
            places, weights = places[weights > 0], weights[weights > 0]
            weights = None if (weights == 1).all() else weights
        if n_first * n_second <= len(places):
            cells = np.bincount(places, weights)
            places = np.flatnonzero(cells)
            cells = cells[places]
        elif weights is None:
            places, cells = np.unique(places, return_counts=True)
        else:
            places, numbers = np.unique(places, return_inverse=True)
            cells = np.bincount(numbers, weights)
        return cls(cells.astype(np.float64), places // n_second, places % n_second, weights)

    @cached_property
    def margins(self) -> tuple[Floats, Floats]:
        """The weights of the groups that have any."""
        sides = self.first, self.second
        first, second = (np.asarray(np.bincount(side, self.cells), np.float64) for side in sides)
        return first[first > 0], second[second > 0]

    @property
    def is_match(self) -> bool:
        """Whether the partitions are the same. Several scores would then be 0 / 0."""
        return all(len(margin) == len(self.cells) for margin in self.margins)

    @cached_property
    def information(self) -> float:
        if min(map(len, self.margins)) == 1:
            return 0.0
        # I = sum p_ij log(p_ij / (p_i p_j))
        shares = self.cells / self.cells.sum()
        first, second = (np.bincount(side, shares)[side] for side in (self.first, self.second))
        return max(float(np.sum(shares * (np.log(shares / first) - np.log(second)))), 0.0)

    def adjusted_rand(self) -> float:
        if self.is_match:
            return 1.0
        whole = self.cells.sum(keepdims=True)
        both, first, second, pairs = map(self._pairs, (self.cells, *self.margins, whole))
        # ARI = (both - chance) / ((first + second) / 2 - chance), for chance = first second / pairs
        scale = first * (pairs - second) + second * (pairs - first)
        return 2 * (both * pairs - first * second) / scale if scale else 0.0

    def normalized(self, average_method: str) -> float:
        entropy = self._mean_entropy(average_method)
        if self.is_match:
            return 1.0
        return min(self.information / entropy, 1.0) if entropy else 0.0

    def adjusted(self, average_method: str) -> float:
        """For equal weights."""
        entropy = self._mean_entropy(average_method)
        if self.is_match:
            return 1.0
        if any(len(margin) in (1, self.cells.sum()) for margin in self.margins):
            return 0.0  # every shuffle gives the same information
        chance = expected_information(*self.margins)
        return min((self.information - chance) / (entropy - chance), 1.0)

    def _pairs(self, groups: Floats) -> float:
        """The weight of the ordered pairs of different rows that share a group."""
        if self.weights is None:  # as Python's integers, whose products are exact
            sizes = groups.astype(np.int64)
            return int(sizes @ (sizes - 1))
        return float(np.square(groups).sum() - np.square(self.weights).sum())

    def _mean_entropy(self, average_method: str) -> float:
        average = AVERAGES[check_choice("average_method", average_method, tuple(AVERAGES))]
        shares = (margin / margin.sum() for margin in self.margins)
        return average(*(float(-np.sum(part * np.log(part))) for part in shares))


def _groups(labels: Data, n_rows: int | None, name: str) -> tuple[Codes, int]:
    """A number for each row's label, and how many labels there are. They need only be hashable."""
    check_present(labels, name)
    # NumPy would give the items of a list one type, and so make 1 and "1" the same.
    is_list = isinstance(labels, list | tuple)
    values = as_vector(np.fromiter(labels, object) if is_list else as_array(labels), name)
    check_length(len(values), n_rows, name)
    try:
        codes, first_rows = factorize(values)
    except TypeError as error:
        raise ValueError(f"Unknown label type in {name}: {error}.") from None
    distinct = values[first_rows]
    is_gap = list(map(_is_gap, distinct)) if values.dtype.kind in "OT" else distinct != distinct
    if np.any(is_gap):
        raise ValueError(f"{name} has no label in row {first_rows[np.argmax(is_gap)]}.")
    return codes, len(first_rows)


def _is_gap(label: Any) -> bool:
    return not isinstance(label, str | bytes | tuple) and as_cell(label) is None
