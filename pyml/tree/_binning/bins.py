"""Decides the bins of every column.

Bin 0 holds missing values. A numeric value falls in bin 1 + the number of edges below it. A
category with code c is binned as the number c, among edges that set each level apart.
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

COLUMNS_AT_ONCE = 16
PARALLEL_VALUES = 2**17
FEW_FEATURES, DENSE_SHARE, SMALL_TABLE = 128, 0.1, 2**22


@dataclass(frozen=True)
class Bins:
    """The features that trees split on. Constant columns have none.

    A column with more levels than bins has several, each with its own run of levels. The other
    levels share that feature's first and last bins.
    """

    columns: Indices
    edges: list[Floats]
    is_categorical: NDArray[np.bool_]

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
        for column, count in n_levels.items():
            for first in range(0, count, max_levels - 2):
                cuts = np.arange(
                    max(first, 1), min(first + max_levels - 1, count), dtype=np.float64
                )
                by_column.append((column, cuts - 0.5))
        by_column = sorted(by_column, key=lambda pair: pair[0]) or [(0, np.empty(0))]
        columns = np.array([column for column, _ in by_column], np.intp)
        return cls(columns, [edges for _, edges in by_column], np.isin(columns, list(n_levels)))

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

    def level_sets(
        self, features: Indices, sides: NDArray[np.uint8], n_levels: dict[int, int]
    ) -> tuple[Indices, NDArray[np.uint8]]:
        """For splits that send sides[split, bin] right: the starts of their sets, and the sets."""
        starts, parts, size = np.empty(len(features), np.intp), [np.empty(0, np.uint8)], 0
        for feature in np.unique(features).tolist():
            own, levels = features == feature, np.arange(n_levels[self.columns[feature]])
            by_level = sides[own][:, 1 + np.searchsorted(self.edges[feature], levels)]
            sets = np.packbits(by_level, axis=1, bitorder="little")
            starts[own] = size + sets.shape[1] * np.arange(len(sets))
            parts.append(sets.ravel())
            size += sets.size
        return starts, np.concatenate(parts)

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
