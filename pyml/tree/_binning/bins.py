"""Decides the bins of every column.

Bin 0 holds missing values. A numeric value falls in bin 1 + the number of edges below it. A
categorical feature has a bin for each level of its run.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._core.parallel import map_in_threads
from pyml.tree._binning.edges import find_edges
from pyml.tree._binning.feature_matrix import FeatureMatrix

NUMERIC = -1
COLUMNS_AT_ONCE = 16  # float32 cells in a cache line
PARALLEL_VALUES = 2**17  # sorting fewer takes less time than starting a thread
# Sparse data get dense bins if they have few features, many non-zero cells, or few cells in all.
FEW_FEATURES, DENSE_SHARE, SMALL_TABLE = 128, 0.1, 2**22


@dataclass(frozen=True)
class Bins:
    """The features that trees split on. Constant columns have none.

    A column with more levels than bins has several features, each for the run of levels from its
    entry in `first_levels` on. To such a feature the other levels are missing values. A numeric
    feature has NUMERIC there.
    """

    columns: Indices
    edges: list[Floats]
    first_levels: Indices

    @classmethod
    def of(cls, features: list[tuple[int, Floats, int]]) -> Self:
        """From the column, the edges and the first level of each feature."""
        columns, edges, first_levels = zip(*features, strict=True)
        return cls(np.array(columns, np.intp), list(edges), np.array(first_levels, np.intp))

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
    ) -> Self:
        """From all of `rows`, with positive `weights`. `n_levels` is per categorical column."""
        if table.is_sparse:
            by_column = _sparse_edges(
                table.data if rows is None else table.data[rows], weights, max_bins
            )
        else:
            numeric = np.array([j for j in range(table.n_columns) if j not in n_levels], np.intp)
            size = min(max(len(numeric) // (4 * threads), 1), COLUMNS_AT_ONCE)
            groups = [numeric[start : start + size] for start in range(0, len(numeric), size)]
            threads = threads if table.n_rows * len(numeric) > PARALLEL_VALUES else 1
            found = map_in_threads(
                partial(_dense_edges, table, rows, weights, max_bins), groups, threads
            )
            by_column = [pair for group in found for pair in group]
        features = [(column, edges, NUMERIC) for column, edges in by_column]
        features += [
            (column, level_edges(min(count - first, max_levels)), first)
            for column, count in n_levels.items()
            for first in range(0, count, max_levels)
        ]
        features.sort(key=lambda feature: feature[0])
        return cls.of(features or [(0, np.empty(0), NUMERIC)])

    @cached_property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.asarray(self.first_levels != NUMERIC)

    @cached_property
    def features_are_columns(self) -> bool:
        return np.array_equal(self.columns, np.arange(len(self.columns)))

    @cached_property
    def counts(self) -> Indices:
        """The bins of each feature, that for missing values included."""
        return np.array([len(edges) + 2 for edges in self.edges], np.intp)

    def stay_sparse(self, table: FeatureMatrix) -> bool:
        """Whether dense bins, which trees split faster, would be far larger than this table."""
        return (
            table.is_sparse
            and len(self.columns) > FEW_FEATURES
            and table.n_rows * len(self.columns) > max(table.data.nnz / DENSE_SHARE, SMALL_TABLE)
        )

    @cached_property
    def zero_bins(self) -> Indices:
        """The bin of zero in each feature."""
        return np.array([1 + np.searchsorted(edges, 0) for edges in self.edges], np.intp)

    @cached_property
    def search_table(self) -> tuple[Floats, Indices]:
        """All edges, padded as `find_bins` needs, and where each feature's start."""
        starts = np.cumsum([0] + [len(edges) // 16 * 16 + 16 for edges in self.edges])
        padded = np.full(starts[-1], np.inf)
        for start, edges in zip(starts, self.edges, strict=False):
            padded[start : start + len(edges)] = edges
        return padded, starts


def level_edges(n_levels: int) -> Floats:
    """The edges between the levels of a run."""
    return np.arange(0.5, n_levels - 1, dtype=np.float64)


def _dense_edges(
    table: FeatureMatrix,
    rows: Indices | None,
    weights: Floats | None,
    max_bins: int,
    columns: Indices,
) -> list[tuple[int, Floats]]:
    found = zip(columns.tolist(), table.gather(columns, rows), strict=True)
    edges = ((column, _edges_of(values, weights, max_bins)) for column, values in found)
    return [(column, cuts) for column, cuts in edges if cuts is not None]


def _sparse_edges(X: Matrix, weights: Floats | None, max_bins: int) -> list[tuple[int, Floats]]:
    X, counts = X.tocsc(), np.ones(X.shape[0]) if weights is None else weights
    total, found = counts.sum(), []
    for column in np.flatnonzero(np.diff(X.indptr)).tolist():
        stored = slice(X.indptr[column], X.indptr[column + 1])
        values, masses = X.data[stored], counts[X.indices[stored]]
        if len(values) < X.shape[0]:
            values, masses = np.append(values, 0.0), np.append(masses, total - masses.sum())
        if (cuts := _edges_of(values, masses, max_bins)) is not None:
            found.append((column, cuts))
    return found


def _edges_of(values: Matrix, weights: Floats | None, max_bins: int) -> Floats | None:
    """None if no split could use the column. Unweighted values are sorted in place."""
    if weights is None:
        values.sort()
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    edges = find_edges(values, weights, max_bins - 1)
    has_some_gaps = np.isnan(values[-1]) and not np.isnan(values[0])
    return edges if len(edges) or has_some_gaps else None
