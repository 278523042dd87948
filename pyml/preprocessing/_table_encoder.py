"""Turns a raw table into numbers for the models that need them."""

from dataclasses import KW_ONLY, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._data import check_flag, check_integer, check_weights
from pyml._data.tables import Categories, read_table
from pyml._errors import ColumnError
from pyml.preprocessing._column_statistics import column_statistics


@with_parameters
class TableEncoder(TransformerMixin, Estimator):
    """One-hot encodes categories and fills gaps. It reads columns as the tree models do.

    A numeric column has its gaps filled with its training mean, and is followed by a 0/1 column if
    it had gaps in training. A categorical column becomes one 0/1 column for each level; gaps, and
    levels that are rare or unseen, are zero in all of them. Sparse input stays sparse.

    Parameters
    ----------
    max_categories : int, default 100
        The commonest levels to keep for each column.
    categorical_features : names, positions or a mask, optional
        Columns to take as categories, besides those with text or a categorical type.
    rescale : bool, default False
        Divide the numeric columns by their standard deviations, so that penalties treat them alike.
        They are not centred, which would fill in sparse data.
    n_jobs : int, optional
        Accepted for uniformity; the encoder runs on one thread.

    Attributes
    ----------
    categories_ : dict
        The levels of each categorical column, by position.
    mean_, scale_ : ndarray of shape (n_features,)
    had_gaps_ : ndarray of bool

    Examples
    --------
    >>> encoder = TableEncoder().fit([["red", 1.0], ["blue", None], ["red", 3.0]])
    >>> encoder.get_feature_names_out().tolist()
    ['x0=red', 'x0=blue', 'x1', 'x1 missing']
    >>> encoder.transform([["blue", None]])
    array([[0., 1., 2., 1.]])
    """

    _: KW_ONLY
    max_categories: int = 100
    categorical_features: Any = None
    rescale: bool = False
    n_jobs: int | None = None

    categories_: Categories = field(init=False)
    mean_: Floats = field(init=False)
    scale_: Floats = field(init=False)
    had_gaps_: NDArray[np.bool_] = field(init=False)

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn the levels, and the mean and spread of each numeric column."""
        raw = read_table(X)
        weights = check_weights(sample_weight, raw.shape[0])
        categories = self._commonest(raw.learn_categories(self.categorical_features, weights))
        matrix = as_matrix(raw.encode(categories), raw.names)
        mean, deviation, had_gaps = column_statistics(
            matrix, np.ones(raw.shape[0]) if weights is None else weights
        )
        return self._set_columns(categories, mean, deviation, had_gaps, raw.names)

    def transform(self, X: Data) -> Matrix:
        """A float64 matrix without gaps."""
        self._require_fitted()
        raw = read_table(X)
        self._check_columns(raw.shape[1], raw.names)
        matrix = as_matrix(raw.encode(self.categories_), raw.names)
        widths = 1 + self.had_gaps_.astype(np.intp)
        widths[list(self.categories_)] = [len(levels) for levels in self.categories_.values()]
        starts, n_out = np.cumsum(widths) - widths, int(widths.sum())
        if sparse.issparse(matrix):
            entries = matrix.tocoo()
            is_gap = np.isnan(entries.data)
            values = (
                np.where(is_gap, self.mean_[entries.col], entries.data) / self.scale_[entries.col]
            )
            flagged = is_gap & self.had_gaps_[entries.col]
            rows = np.append(entries.row, entries.row[flagged])
            columns = np.append(starts[entries.col], starts[entries.col[flagged]] + 1)
            return sparse.csr_array(
                (np.append(values, np.ones(flagged.sum())), (rows, columns)), (raw.shape[0], n_out)
            )
        out = np.zeros((raw.shape[0], n_out), order="F")
        for column, (values, start) in enumerate(zip(matrix.T, starts, strict=True)):
            is_gap = np.isnan(values)
            if column in self.categories_:
                out[~is_gap, start + values[~is_gap].astype(np.intp)] = 1
                continue
            out[:, start] = np.where(is_gap, self.mean_[column], values) / self.scale_[column]
            if self.had_gaps_[column]:
                out[:, start + 1] = is_gap
        return out

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`name` and `name missing` for a numeric column, and `name=level` for a category."""
        self._require_fitted()
        labels = (
            self._column_labels()
            if input_features is None
            else [str(name) for name in input_features]
        )
        self._check_columns(len(labels), labels)
        names = []
        for column, label in enumerate(labels):
            if column in self.categories_:
                names += [f"{label}={level}" for level in self.categories_[column]]
            else:
                names += [label, f"{label} missing"][: 1 + self.had_gaps_[column]]
        return np.array(names, dtype=object)

    def _commonest(self, learned: Categories) -> Categories:
        limit = check_integer("max_categories", self.max_categories)
        return {column: levels[:limit] for column, levels in learned.items()}

    def _set_columns(
        self,
        categories: Categories,
        mean: Floats,
        deviation: Floats,
        had_gaps: NDArray[np.bool_],
        names: list[str] | None,
    ) -> Self:
        had_gaps = had_gaps & ~np.isin(np.arange(len(mean)), list(categories))
        scale = np.where((deviation > 0) & check_flag("rescale", self.rescale), deviation, 1.0)
        self._set_fitted(
            len(mean), names, categories_=categories, mean_=mean, scale_=scale, had_gaps_=had_gaps
        )
        return self


def as_matrix(data: Matrix, names: list[str] | None) -> Matrix:
    """An encoded table as one matrix, which must not hold infinity."""
    matrix: Matrix = (
        data
        if sparse.issparse(data)
        else np.array(data if isinstance(data, list) else data.T, np.float64, order="C").T
    )
    infinite = (
        matrix.indices[np.isinf(matrix.data)]
        if sparse.issparse(matrix)
        else np.isinf(matrix).nonzero()[1]
    )
    if len(infinite):
        raise ColumnError(int(infinite[0]), "contains infinity; make such cells missing", names)
    return matrix
