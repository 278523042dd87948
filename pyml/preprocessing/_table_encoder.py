"""Turns a raw table into numbers for the models that need them."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._data import Categories, Columns, check_flag, check_integer
from pyml._data.dates import MOST_CALENDAR_VALUES
from pyml._errors import ColumnError
from pyml._moments.pooling import Pool
from pyml._source import Block, Source, in_memory
from pyml._state import Snapshot
from pyml.preprocessing._column_statistics import column_statistics
from pyml.preprocessing._scalers import varies
from pyml.preprocessing._state import EncoderState


@with_parameters
class TableEncoder(TransformerMixin, Estimator):
    """One-hot encodes categories and fills gaps. It reads columns as the tree models do.

    A numeric column has its gaps filled with its training mean, and is followed by a 0/1 column if
    it had gaps in training. A categorical column becomes one 0/1 column for each level; gaps, and
    levels that are rare or unseen, are zero in all of them. A date is a number, and also
    gives its day of the year, and a 0/1 column for each weekday, month and hour that training saw
    if it saw several; these come last. Sparse input stays sparse.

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

    _state = Snapshot(EncoderState)

    @property
    def categories_(self) -> Categories:
        state = self._state
        categories = state.columns.categories.items()
        return {j: [levels[code] for code in state.indicated[j]] for j, levels in categories}

    @property
    def mean_(self) -> Floats:
        return self._state.mean[: self.n_features_in_]

    @property
    def scale_(self) -> Floats:
        return self._state.scale[: self.n_features_in_]

    @property
    def had_gaps_(self) -> NDArray[np.bool_]:
        return self._state.had_gaps[: self.n_features_in_]

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn the levels, and the mean and spread of each numeric column.

        Only the ratios of the weights matter.
        """
        self._fit(in_memory(X, None, sample_weight, self.n_jobs))
        return self

    def _fit(self, source: Source) -> None:
        limit = check_integer("max_categories", self.max_categories)
        rescale = check_flag("rescale", self.rescale)
        source = source.tables()
        columns = source.learn_columns(self.categorical_features)
        filled = source.blocks.map(_Filled.of, shared=columns).reduce(_Filled.merge)
        indicated = {}
        for column, totals in filled.value_weights.items():
            seen = np.flatnonzero(totals)
            if column < columns.n_features:
                shares = (totals[seen] / totals.sum()).astype(np.float32)  # so that ties hold
                indicated[column] = seen[np.argsort(-shares, kind="stable")][:limit].tolist()
            else:
                indicated[column] = seen.tolist() if len(seen) > 1 else []
        is_kept = {j: np.isin(np.arange(n), indicated[j]) for j, n in columns.n_levels.items()}
        is_number = ~np.isin(np.arange(columns.n_encoded), list(indicated))
        had_gaps = filled.had_gaps & is_number
        had_gaps[columns.n_features :] = False  # the date's own flag tells of those
        mean, deviation = filled.origin + filled.offset, filled.deviation
        scale = np.where(rescale & is_number & varies(deviation, mean), deviation, 1.0)
        self._state = EncoderState(
            columns.keep_levels(is_kept), mean * is_number, scale, had_gaps, indicated
        )

    def transform(self, X: Data) -> Matrix:
        """A float64 matrix without gaps."""
        state = self._state
        matrix = _as_matrix(self._encode(X, state), state.columns)
        widths = 1 + state.had_gaps.astype(np.intp)
        widths[list(state.indicated)] = [len(values) for values in state.indicated.values()]
        starts, shape = np.cumsum(widths) - widths, (matrix.shape[0], int(widths.sum()))
        if sparse.issparse(matrix):
            entries = matrix.tocoo()
            is_gap = np.isnan(entries.data)
            values = np.where(is_gap, state.mean[entries.col], entries.data)
            flagged = is_gap & state.had_gaps[entries.col]
            values = np.append(values / state.scale[entries.col], np.ones(flagged.sum()))
            rows = np.append(entries.row, entries.row[flagged])
            columns = np.append(starts[entries.col], starts[entries.col[flagged]] + 1)
            return sparse.csr_array((values, (rows, columns)), shape)
        out = np.zeros(shape, order="F")
        for column, (values, start) in enumerate(zip(matrix.T, starts, strict=True)):
            is_gap = np.isnan(values)
            if column in state.indicated:
                _indicate(values, is_gap, state.indicated[column], out[:, start:])
                continue
            out[:, start] = np.where(is_gap, state.mean[column], values) / state.scale[column]
            if state.had_gaps[column]:
                out[:, start + 1] = is_gap
        return out

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`name` and `name missing` for a numeric column, and `name=level` for a category."""
        state, names = self._state, []
        categories = state.columns.categories
        for column, label in enumerate(state.columns.relabelled(input_features).encoded_labels):
            if column in state.indicated:
                levels = categories.get(column, range(MOST_CALENDAR_VALUES))
                names += [f"{label}={levels[value]}" for value in state.indicated[column]]
            else:
                names += [label, f"{label} missing"][: 1 + state.had_gaps[column]]
        return np.array(names, dtype=object)


class _Filled(NamedTuple):
    """The filled cells of each encoded column: their weight, their moments, and their values."""

    total_weight: Floats
    origin: Floats
    offset: Floats
    deviation: Floats
    had_gaps: NDArray[np.bool_]
    value_weights: dict[int, Floats]  # of the columns to be one-hot encoded

    @classmethod
    def of(cls, block: Block, columns: Columns) -> Self | None:
        if not block.has_weight:
            return None
        matrix = _as_matrix(columns.encode(block.X), columns)
        weights = np.ones(matrix.shape[0]) if block.weights is None else block.weights
        mean, deviation, share, n_gaps = column_statistics(matrix, weights)
        derived = enumerate(columns.derived, columns.n_features)
        sizes = {k: MOST_CALENDAR_VALUES for k, (_, part) in derived if part != "day of year"}
        value_weights: dict[int, Any] = {}
        for column, size in (columns.n_levels | sizes).items():
            codes = np.nan_to_num(matrix[:, column], nan=size).astype(np.intp)
            value_weights[column] = np.bincount(codes, weights, size)[:size]
        return cls(share * weights.sum(), mean, 0 * mean, deviation, n_gaps > 0, value_weights)

    def merge(self, other: Self) -> Self:
        pool = Pool.of([self, other])
        return type(self)(
            pool.total_weight,
            pool.origin,
            pool.offset,
            np.sqrt(pool.variance([self.deviation**2, other.deviation**2])),
            self.had_gaps | other.had_gaps,
            {k: totals + other.value_weights[k] for k, totals in self.value_weights.items()},
        )


def _indicate(values: Floats, is_gap: NDArray[np.bool_], listed: list[int], out: Floats) -> None:
    """Set out[i, k] to 1 where values[i] is listed[k]."""
    unlisted = max(listed, default=0) + 1
    places = np.full(unlisted + 1, -1)
    places[listed] = np.arange(len(listed))
    found = places.take(np.where(is_gap, unlisted, values).astype(np.intp), mode="clip")
    rows = np.flatnonzero(found >= 0)
    out[rows, found[rows]] = 1


def _as_matrix(data: Matrix, columns: Columns) -> Matrix:
    """An encoded table as one matrix, which must not hold infinity."""
    if sparse.issparse(data):
        infinite = data.indices[np.isinf(data.data)]
    else:
        data = np.array(data if isinstance(data, list) else data.T, np.float64, order="C").T
        infinite = np.flatnonzero(np.isinf(data).any(axis=0))
    if len(infinite):
        problem = "contains infinity; make such cells missing"
        raise ColumnError(int(infinite[0]), problem, columns.names)
    return data
