"""The X of one fit, in memory or in blocks: its columns, its encoded cells and its bins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._data import Columns, check_integer
from pyml._sampling import sample_rows
from pyml._source import Block, Blocks, Gathered, Source
from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.entries import bin_entries
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.ensemble import unordered_levels
from pyml.tree._model.trees import MAX_COLUMNS
from pyml.tree._rows import RowSubset

# A sample takes about 128 MB, but has at least 64 rows for each of a booster's bins.
FEWEST_SAMPLED, MOST_SAMPLED, SAMPLED_VALUES = 2**14, 2**18, 2**24
EXTREMES = np.fmin, np.fmax, np.minimum  # the last is NaN if a column has a gap
# A column of identifiers has nearly a level for each row. Small tables of that kind are look-ups.
IDENTIFIER_SHARE, FEWEST_IDENTIFIERS = 0.9, 100
FEWEST_SHARING = 3  # two rows with one identifier are a duplicate, and no group


@dataclass(frozen=True)
class TrainingData:
    """`blocks` holds every row, encoded. `sample` is what this process has of them.

    If `sampled_rows` is None, that is the whole table. Otherwise it is those rows, with
    `sampled_weights`, and after them maybe three rows of each column's extremes.
    `n_levels` counts the leading levels of each unordered category that trees may tell apart.
    """

    columns: Columns
    blocks: Blocks[FeatureMatrix]
    block_sizes: list[int]
    sample: FeatureMatrix
    n_levels: dict[int, int]
    sampled_rows: Indices | None = None
    sampled_weights: Floats | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        gathered: Gathered,
        counted: RowSubset,
        columns: Columns,
        sample_size: int | None = None,
    ) -> Self:
        """`counted` has the rows of positive weight."""
        if columns.n_encoded >= MAX_COLUMNS:
            raise ValueError(f"Tree models take fewer than 2**29 columns, not {columns.n_encoded}.")
        blocks = gathered.blocks.map(_encode, shared=columns)
        if source.whole is not None:
            (matrix,) = filter(None, blocks.collect())
            n_levels = _count_levels(columns, matrix, counted.rows, len(counted.targets))
            return cls(columns, blocks, gathered.sizes, matrix, n_levels)
        drawn, sampled_weights = _draw_sample(counted, columns.n_encoded, sample_size)
        rows = drawn if counted.rows is None else counted.rows[drawn]
        sample = FeatureMatrix(columns.encode(gathered.take(rows)))
        if sample.is_sparse:
            raise ValueError("Trees do not take sparse blocks; make them dense, or fit in memory.")
        n_levels = _count_levels(columns, sample, None, len(counted.targets))
        if len(rows) < len(counted.targets):
            # A sample can miss a rare tail, or the only gaps of a column.
            extremes = blocks.map(_extremes, each=counted.rows_by_block(gathered.sizes)).reduce(
                _merge_extremes
            )
            cells = sample.gather(np.arange(sample.n_columns), None)
            sample = FeatureMatrix(np.vstack([cells.T, extremes]))
        return cls(columns, blocks, gathered.sizes, sample, n_levels, rows, sampled_weights)

    def learn_bins(self, train: RowSubset, max_bins: int, max_levels: int, threads: int) -> Bins:
        """From the rows of the sample that are training rows."""
        rows, weights = train.rows, train.weights
        if self.sampled_rows is not None:
            is_used, weights = np.ones(self.sample.n_rows, bool), self.sampled_weights
            if train.rows is not None:
                is_used[: len(self.sampled_rows)] = np.isin(self.sampled_rows, train.rows)
            rows = np.flatnonzero(is_used)
            if weights is not None:
                weights = np.append(weights, [weights.min()] * len(EXTREMES))[rows]
        return Bins.learn(self.sample, rows, weights, self.n_levels, max_bins, max_levels, threads)

    def binned(self, bins: Bins, subset: RowSubset, dtype: type, threads: int) -> Blocks[Matrix]:
        """Each block's rows of the subset, as `bin_rows` gives them."""
        rows = subset.rows_by_block(self.block_sizes)
        return self.blocks.map(bin_rows, dtype, self.block_threads(threads), shared=bins, each=rows)

    def block_threads(self, threads: int) -> int:
        """The threads for the work on one block: all of this process's, or one of a worker's."""
        return threads if self.sampled_rows is None else 1


def bin_rows(
    matrix: FeatureMatrix, bins: Bins, rows: Indices | None, dtype: type, threads: int
) -> Matrix:
    """binned[feature, row]: dense, or CSC where dense bins would be far larger than the matrix."""
    if bins.stay_sparse(matrix):
        return bin_entries(bins, matrix if rows is None else matrix.take(rows), threads).T
    binned: Matrix = np.empty(
        (len(bins.columns), matrix.n_rows if rows is None else len(rows)), dtype
    )
    if binned.size:
        BinMapper(bins, matrix.n_columns, threads).fill(matrix, rows, binned, threads)
    return binned


def _encode(block: Block, columns: Columns) -> FeatureMatrix:
    return FeatureMatrix(columns.encode(block.X))


def _count_levels(
    columns: Columns, sample: FeatureMatrix, rows: Indices | None, n_rows_in_all: int
) -> dict[int, int]:
    """Levels come commonest first. In two cases the rarest are cut off, and count as gaps.

    A split on an identifier could only learn its row by heart, and would name it in the model's
    file. And since new levels follow the gaps, levels of one row must show trees what those do.
    """
    n_levels = unordered_levels(columns)
    for column, count in n_levels.items():
        if count < FEWEST_IDENTIFIERS or columns.n_features == 1:
            continue
        cells = sample.gather(np.array([column], np.intp), rows)[0]
        codes = cells[~np.isnan(cells)].astype(np.intp)
        sizes = np.bincount(codes)
        if count > IDENTIFIER_SHARE * n_rows_in_all * len(codes) / len(cells):
            is_kept = sizes >= FEWEST_SHARING
        elif len(codes) < len(cells) == n_rows_in_all:  # a sample cannot tell which have one row
            is_kept = sizes > 1
        else:
            continue
        n_levels[column] = int(np.flatnonzero(is_kept).max(initial=-1)) + 1
    return n_levels


def _draw_sample(
    counted: RowSubset, n_columns: int, size: int | None
) -> tuple[Indices, Floats | None]:
    """Positions among the counted rows, and the weights with which they stand for all."""
    if size is None:
        size = min(max(SAMPLED_VALUES // n_columns, FEWEST_SAMPLED), MOST_SAMPLED)
    n_rows, weights = len(counted.targets), counted.weights
    if n_rows <= check_integer("sample_size", size):
        return np.arange(n_rows), weights
    drawn, inverse_chances = sample_rows(np.ones(n_rows) if weights is None else weights, size)
    return drawn, None if weights is None else weights[drawn] * inverse_chances


def _extremes(matrix: FeatureMatrix, rows: Indices | None) -> Matrix | None:
    if rows is not None and not len(rows):
        return None
    cells = matrix.gather(np.arange(matrix.n_columns), rows)
    return np.array([extreme.reduce(cells, axis=1) for extreme in EXTREMES])


def _merge_extremes(first: Matrix, second: Matrix) -> Matrix:
    return np.array([extreme(a, b) for extreme, a, b in zip(EXTREMES, first, second, strict=True)])
