"""Decides the bins of every column.

Bin 0 holds missing values. A numeric value falls in bin 1 + the number of edges below it. A
categorical feature has a bin for each level of its run.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._core.parallel import map_in_threads
from pyml.tree._binning.edges import find_edges
from pyml.tree._binning.feature_matrix import FeatureMatrix

NUMERIC = -1
COLUMNS_AT_ONCE = 16  # float32 cells in a cache line
ENTRIES_AT_ONCE = 2**15  # of a sparse table; they are sorted within the cache
PARALLEL_VALUES = 2**17  # sorting fewer takes less time than starting a thread
# Trees visit every cell if there are few features, or many that are not zero. A sparse table with
# few cells in all is binned like a dense one.
FEW_FEATURES, DENSE_SHARE, SMALL_TABLE = 128, 0.1, 2**22


@dataclass(frozen=True)
class Bins:
    """The features that trees split on. Constant columns have none.

    A column with more levels than bins has several features, each for the run of levels from its
    entry in `first_levels` on. To such a feature the other levels are missing values. A numeric
    feature has NUMERIC there. `edges` holds the `n_edges` of one feature after another.
    """

    columns: Indices
    first_levels: Indices
    n_edges: Indices
    edges: Floats

    @classmethod
    def of_feature(cls, column: int, edges: Floats, first_level: int = NUMERIC) -> Self:
        columns, first_levels, n_edges = np.array([[column], [first_level], [len(edges)]], np.intp)
        return cls(columns, first_levels, n_edges, edges)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([part.columns for part in parts], dtype=np.intp),
            np.concatenate([part.first_levels for part in parts], dtype=np.intp),
            np.concatenate([part.n_edges for part in parts], dtype=np.intp),
            np.concatenate([part.edges for part in parts]),
        )

    @classmethod
    def learn(
        cls,
        table: FeatureMatrix,
        rows: Indices | None,
        weights: Floats | None,
        n_levels: dict[int, int],
        max_bins: int,
        max_levels: int,
        threads: int,
    ) -> "Bins":
        """From all of `rows`, with positive `weights`. `n_levels` is per categorical column."""
        if table.is_sparse:
            by_column = (table.data if rows is None else table.data[rows]).tocsc()
            n_values, learn = by_column.nnz, partial(_sparse_bins, by_column, weights, max_bins)
            sizes = by_column.indptr + np.arange(table.n_columns + 1)  # with each column's zero
            firsts = np.flatnonzero(np.diff(sizes[:-1] // ENTRIES_AT_ONCE, prepend=-1))
        else:
            n_values = table.n_rows * (table.n_columns - len(n_levels))
            learn = partial(_dense_bins, table, rows, weights, max_bins)
            size = min(max(table.n_columns // (4 * threads), 1), COLUMNS_AT_ONCE)
            size = max(size, ENTRIES_AT_ONCE // max(table.n_rows, 1))
            categories = np.array(list(n_levels), np.intp)  # each is a group of its own
            firsts = np.r_[0 : table.n_columns : size, categories, categories + 1]

        def bins_of(group: tuple[int, int]) -> list[Bins]:
            if (count := n_levels.get(group[0])) is None:
                return [learn(*group)]
            return [
                Bins.of_feature(group[0], level_edges(min(count - first, max_levels)), first)
                for first in range(0, count, max_levels)
            ]

        groups = list(pairwise(sorted({*firsts.tolist(), table.n_columns})))
        found = map_in_threads(bins_of, groups, threads if n_values > PARALLEL_VALUES else 1)
        parts = [part for group in found for part in group if len(part.columns)]
        return Bins.concatenate(parts) if parts else Bins.of_feature(0, np.empty(0))

    @cached_property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.asarray(self.first_levels != NUMERIC)

    @cached_property
    def features_are_columns(self) -> bool:
        return np.array_equal(self.columns, np.arange(len(self.columns)))

    @cached_property
    def counts(self) -> Indices:
        """The bins of each feature, that for missing values included."""
        return self.n_edges + 2

    def are_sparse(self, n_rows: int, n_stored: int) -> bool:
        """Whether trees should visit only so many of the cells of these rows."""
        n_features = len(self.columns)
        return n_features > FEW_FEATURES and n_stored < DENSE_SHARE * n_rows * n_features

    def stay_sparse(self, table: FeatureMatrix) -> bool:
        """Whether dense bins, which are found faster, would be far larger than this table."""
        return (
            table.is_sparse
            and self.are_sparse(table.n_rows, table.data.nnz)
            and table.n_rows * len(self.columns) > SMALL_TABLE
        )

    def compress(self, by_feature: Matrix) -> Matrix | None:
        """Dense bins as CSR by row, without the bins of zero. None unless they are sparse."""
        n_rows = by_feature.shape[1]
        # Each edge proves a cell that is not zero, which spares most tables the count.
        if self.is_categorical.any() or not self.are_sparse(n_rows, len(self.edges)):
            return None
        is_stored = by_feature != self.zero_bins.astype(by_feature.dtype)[:, None]
        if not self.are_sparse(n_rows, int(np.count_nonzero(is_stored))):
            return None
        features, rows = np.divmod(np.flatnonzero(is_stored), n_rows)
        return sparse.csr_array((by_feature[features, rows], (rows, features)), by_feature.T.shape)

    @cached_property
    def zero_bins(self) -> Indices:
        """The bin of zero in each feature."""
        ends = np.searchsorted(np.flatnonzero(self.edges < 0), np.cumsum(self.n_edges))
        return np.asarray(1 + np.diff(ends, prepend=0))

    @cached_property
    def search_table(self) -> tuple[Floats, Indices]:
        """All edges, padded as `find_bins` needs, and where each feature's start."""
        sizes = self.n_edges // 16 * 16 + 16
        runs = np.column_stack([self.n_edges, sizes - self.n_edges]).ravel()
        padded = np.full(sizes.sum(), np.inf)
        padded[np.tile([True, False], len(sizes)).repeat(runs)] = self.edges
        return padded, np.append(0, np.cumsum(sizes))


def level_edges(n_levels: int) -> Floats:
    """The edges between the levels of a run."""
    return np.arange(0.5, n_levels - 1, dtype=np.float64)


def _dense_bins(
    table: FeatureMatrix,
    rows: Indices | None,
    weights: Floats | None,
    max_bins: int,
    first: int,
    stop: int,
) -> Bins:
    values = table.gather(np.arange(first, stop, dtype=np.intp), rows)
    if weights is None:
        values.sort()
    else:
        order = np.argsort(values)
        values, weights = np.take_along_axis(values, order, 1), weights[order.ravel()]
    starts = np.arange(len(values) + 1, dtype=np.intp) * values.shape[1]
    return _numeric_bins(first, *find_edges(values.ravel(), weights, starts, max_bins - 1))


def _sparse_bins(X: Matrix, weights: Floats | None, max_bins: int, first: int, stop: int) -> Bins:
    """In each column of the CSC matrix, one more entry stands for all the rows that have none."""
    n_rows, counts = X.shape[0], np.diff(X.indptr[first : stop + 1])
    stored, has_zeros = slice(X.indptr[first], X.indptr[stop]), counts < n_rows
    numbers = np.arange(stop - first, dtype=np.uint16)  # NumPy sorts these in linear time
    owners = numbers.repeat(counts)
    masses = np.ones(len(owners)) if weights is None else weights[X.indices[stored]]
    total = n_rows if weights is None else weights.sum()
    zero_masses = total - np.bincount(owners, masses, len(counts))[has_zeros]
    values = np.append(X.data[stored], np.zeros(len(zero_masses), X.dtype))
    order = np.argsort(values)
    order = order[np.argsort(np.append(owners, numbers[has_zeros])[order], kind="stable")]
    masses, starts = (
        np.append(masses, zero_masses),
        np.append(0, np.cumsum(counts + has_zeros, dtype=np.intp)),
    )
    return _numeric_bins(first, *find_edges(values[order], masses[order], starts, max_bins - 1))


def _numeric_bins(first: int, edges: Floats, counts: Indices) -> Bins:
    """Of the columns from `first` on, given what `find_edges` found."""
    (used,) = np.nonzero(counts >= 0)
    return Bins(first + used, np.full(len(used), NUMERIC), counts[used], edges)
