"""The table encoder: the categories of all blocks, and each column's moments without its gaps."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import check_weights
from pyml._data.tables import Categories
from pyml.distributed._columns import pooled_variance
from pyml.distributed._dataset import Block, Dataset
from pyml.distributed._rows import Gathered
from pyml.distributed._tables import Sample, dense_table
from pyml.preprocessing._column_statistics import column_statistics
from pyml.preprocessing._table_encoder import TableEncoder, as_matrix
from pyml.tree._estimator import Part


def fit_encoder(model: TableEncoder, data: Dataset) -> None:
    source = Gathered.of(data)
    whole = Part.of(
        np.broadcast_to(0.0, source.n_rows), check_weights(source.weights, source.n_rows)
    )
    with model._computing(data.names):
        sample = Sample.of(source, whole, model.categorical_features, data.n_columns, None)
        categories = model._commonest(sample.data.categories)
        found = source.blocks.map(_Filled.of, categories).reduce(_Filled.merge)
    model._set_columns(categories, found.mean, np.sqrt(found.variance), found.had_gaps, data.names)


class _Filled(NamedTuple):
    """The weight of the filled cells of each column, and their moments."""

    masses: Floats
    mean: Floats
    variance: Floats
    had_gaps: NDArray[np.bool_]

    @classmethod
    def of(cls, block: Block, categories: Categories) -> Self | None:
        if not block.has_weight:
            return None
        matrix = as_matrix(dense_table(block.X).encode(categories), None)
        weights = np.ones(len(matrix)) if block.weights is None else block.weights
        mean, deviation, had_gaps = column_statistics(matrix, weights)
        return cls(weights @ ~np.isnan(matrix), mean, deviation**2, had_gaps)

    def merge(self, other: Self) -> Self:
        masses, gap = self.masses + other.masses, other.mean - self.mean
        share = other.masses / np.where(masses > 0, masses, 1)
        mean = np.where(share < 1, self.mean + share * gap, other.mean)
        variance = pooled_variance(self.variance, other.variance, share, gap)
        return type(self)(masses, mean, variance, self.had_gaps | other.had_gaps)
