"""The categories and bins that all blocks share, for the models that read raw tables."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import check_integer
from pyml._data.tables import MAX_LEVELS, Categories, Levelled, RawTable, read_table
from pyml._sampling import sample_rows
from pyml.distributed._blocks import Blocks
from pyml.distributed._dataset import Block
from pyml.distributed._rows import Gathered
from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._estimator import TrainingTable
from pyml.tree._rows import RowSubset

FEWEST_SAMPLED, MOST_SAMPLED, SAMPLED_VALUES = 2**14, 2**18, 2**24
EXTREMES = np.fmin, np.fmax, np.minimum


@dataclass(frozen=True)
class Sample:
    """`rows` of X and their weights. After them, `data` may have rows of each column's extremes."""

    data: TrainingTable
    rows: Indices
    weights: Floats | None

    @classmethod
    def of(
        cls, source: Gathered, whole: RowSubset, declared: Any, n_columns: int, size: int | None
    ) -> Self:
        """`declared` is the model's `categorical_features`."""
        if size is None:
            size = min(max(SAMPLED_VALUES // n_columns, FEWEST_SAMPLED), MOST_SAMPLED)
        n_counted, weights = len(whole.targets), whole.weights
        is_complete = n_counted <= check_integer("sample_size", size)
        if is_complete:
            drawn = np.arange(n_counted)
        else:
            drawn, boost = sample_rows(np.ones(n_counted) if weights is None else weights, size)
            weights = None if weights is None else weights[drawn] * boost
        rows = drawn if whole.rows is None else whole.rows[drawn]
        raw = dense_table(source.take(rows))
        categories = raw.learn_categories(declared, weights)
        if is_complete:
            return cls(
                TrainingTable(FeatureMatrix(raw.encode(categories)), raw.names, categories),
                rows,
                weights,
            )
        # A sample can miss a rare level, a rare tail, or the only gaps of a column.
        survey = source.blocks.map(_Survey.of, list(categories)).reduce(_Survey.merge)
        categories = {column: _ranked(totals) for column, totals in survey.level_totals.items()}
        encoded = raw.encode(categories)
        columns = [
            np.append(column, extremes)
            for column, extremes in zip(_columns(encoded), survey.extremes.T, strict=True)
        ]
        return cls(TrainingTable(FeatureMatrix(columns), raw.names, categories), rows, weights)

    def learn_bins(self, train: RowSubset, max_bins: int, max_levels: int, threads: int) -> Bins:
        """From the sampled rows that are among the training rows."""
        table, weights = self.data.table, self.weights
        is_used = np.ones(table.n_rows, bool)
        if train.rows is not None:
            is_used[: len(self.rows)] = np.isin(self.rows, train.rows)
        if weights is not None:
            weights = np.append(weights, np.full(table.n_rows - len(weights), weights.min()))[
                is_used
            ]
        rows = None if is_used.all() else np.flatnonzero(is_used)
        return Bins.learn(table, rows, weights, self.data.n_levels, max_bins, max_levels, threads)

    def binned(self, source: Gathered, bins: Bins, dtype: type) -> Blocks[Matrix]:
        """Each block as bins[feature, row]."""
        return self.tables(source).map(_bin, bins, dtype)

    def tables(self, source: Gathered) -> Blocks[FeatureMatrix]:
        return source.blocks.map(_encode, self.data.categories)


def dense_table(X: Data) -> RawTable:
    if sparse.issparse(X):
        raise ValueError(
            "This model does not take sparse blocks; make them dense, or fit in memory."
        )
    return read_table(X)


class _Survey(NamedTuple):
    """Each level's weight. The rows of `extremes`: least, greatest, and NaN if there is a gap."""

    level_totals: dict[int, Counter[Any]]
    extremes: Floats

    @classmethod
    def of(cls, block: Block, categorical: list[int]) -> Self | None:
        if not block.has_weight:
            return None
        raw, weights = dense_table(block.X), block.weights
        learned = raw.learn_categories(categorical, weights)
        categories = {column: learned[column] for column in categorical}
        encoded, level_totals = raw.encode(categories), {}
        for column, levels in categories.items():
            codes = np.nan_to_num(encoded[column], nan=len(levels)).astype(np.intp)
            totals = np.bincount(codes, weights, len(levels)).tolist()
            level_totals[column] = Counter(dict(zip(levels, totals, strict=False)))
        counted = slice(None) if weights is None else weights > 0
        parts = [column[:, None] for column in encoded] if isinstance(encoded, list) else [encoded]
        extremes = [[extreme.reduce(part[counted]) for extreme in EXTREMES] for part in parts]
        return cls(level_totals, np.hstack(extremes))

    def merge(self, other: Self) -> Self:
        level_totals = {
            column: Counter(dict((totals + other.level_totals[column]).most_common(4 * MAX_LEVELS)))
            for column, totals in self.level_totals.items()
        }
        pairs = zip(EXTREMES, self.extremes, other.extremes, strict=True)
        return type(self)(level_totals, np.array([extreme(a, b) for extreme, a, b in pairs]))


def _ranked(totals: Counter[Any]) -> list[Any]:
    """The levels as a fit in memory would list them: each stands in for its rows."""
    column = Levelled([*totals, None], np.arange(len(totals) + 1, dtype=np.int32), True)
    table = RawTable([column], (len(column.codes), 1), None)
    return table.learn_categories(None, np.array([*totals.values(), 0.0]))[0]


def _columns(encoded: Matrix) -> list[Matrix]:
    return encoded if isinstance(encoded, list) else list(encoded.T)


def _encode(block: Block, categories: Categories) -> FeatureMatrix:
    return FeatureMatrix(dense_table(block.X).encode(categories))


def _bin(table: FeatureMatrix, bins: Bins, dtype: type) -> Matrix:
    by_feature: Matrix = np.empty((len(bins.columns), table.n_rows), dtype)
    BinMapper(bins, table.n_columns).fill(table, None, by_feature, 1)
    return by_feature
