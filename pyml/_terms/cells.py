"""The cells of a table, split into one matrix of numbers and the columns that hold levels."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Data, Indices, Matrix
from pyml._data import GAP, Columns, Levels
from pyml._data.dates import MOST_CALENDAR_VALUES
from pyml._errors import ColumnError

CALENDAR_VALUES = np.append(np.arange(MOST_CALENDAR_VALUES), GAP)


class Cells(NamedTuple):
    """`numbers` holds the encoded columns listed in `numbered`, and may be the user's memory."""

    numbers: Matrix
    numbered: Indices
    levels: dict[int, Levels]

    @classmethod
    def of(cls, X: Data, columns: Columns, owner: str, as_numbers: list[int]) -> Self:
        """Calendar parts count as levels, except for those listed."""
        table = columns.match(X, owner)
        if not columns.kinds and (matrix := table.matrix()) is not None:
            return cls(matrix, np.arange(columns.n_features), {})
        vectors, levels = {}, {}
        for k, column in enumerate(columns.read(table)):
            if isinstance(column, Levels):
                levels[k] = column
            elif k < columns.n_features or k in as_numbers:
                vectors[k] = column
            else:
                levels[k] = Levels(CALENDAR_VALUES, np.nan_to_num(column, nan=-1).astype(np.int16))
        numbers = _side_by_side(list(vectors.values()), table.shape[0])
        return cls(numbers, np.array(list(vectors), np.intp), levels)

    def find_gaps(self, columns: Columns) -> Indices:
        """The columns of `numbers` that hold NaN. Infinity is an error."""
        numbers = self.numbers
        if sparse.issparse(numbers):
            entries = np.flatnonzero(~np.isfinite(numbers.data))
            rows, found = (
                numbers.indptr.searchsorted(entries, "right") - 1,
                numbers.indices[entries],
            )
            values = numbers.data[entries]
        else:
            with np.errstate(all="ignore"):
                if np.isfinite(numbers.sum()):
                    return np.empty(0, np.intp)
            rows, found = np.nonzero(~np.isfinite(numbers))
            values = numbers[rows, found]
        for entry in np.flatnonzero(np.isinf(values))[:1]:
            problem = f"contains infinity, first in row {rows[entry]}; make such cells missing"
            raise ColumnError(int(self.numbered[found[entry]]), problem, columns.names)
        return np.flatnonzero(np.bincount(found))


def _side_by_side(vectors: list[NDArray[Any]], n_rows: int) -> Matrix:
    """Vectors as a matrix, which is a view where they lie evenly spaced in one array."""
    if not vectors:
        return np.empty((n_rows, 0))
    first, addresses = vectors[0], [vector.ctypes.data for vector in vectors]
    steps = set(np.diff(addresses).tolist()) or {first.itemsize}
    forms = {(id(_owner(vector)), vector.dtype, vector.strides) for vector in vectors}
    if len(steps) == len(forms) == 1:
        strides = first.strides[0], steps.pop()
        return as_strided(first, (n_rows, len(vectors)), strides, writeable=False)
    return np.array(vectors).T


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array
