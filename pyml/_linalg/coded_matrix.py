"""A matrix whose one-hot columns are held as codes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._state import Record, Sizes, record, within


def code_type(n_columns: int) -> np.dtype[Any]:
    """The type of the codes of a matrix of this width."""
    return np.dtype(np.uint16 if n_columns < 2**16 else np.uint32)


@record("linalg.coded_matrix")
class CodedMatrix(Record):
    """Finite `numbers` in the columns `positions`, and elsewhere ones in the columns `codes[i]`.

    The code `n_columns` stands for no column. Each column of `codes` points into a run of columns
    of its own. The runs are in rising order, and so are the positions.
    """

    numbers: Annotated[Matrix, "matrix[*, *]"]
    positions: Annotated[Indices, "index[*]"]
    codes: Any
    n_columns: int

    def is_sound(self, sizes: Sizes) -> bool:
        numbers, codes, width = self.numbers, self.codes, self.n_columns
        if not (isinstance(codes, np.ndarray) and isinstance(numbers, np.ndarray)):
            return False
        has_shapes = codes.ndim == 2 and numbers.shape == (len(codes), len(self.positions))
        has_codes = codes.dtype == code_type(width) and within(codes, width + 1)
        return has_shapes and has_codes and within(self.positions, width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.n_columns

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.numbers.dtype
        return dtype

    def __sizeof__(self) -> int:
        return int(self.numbers.nbytes + self.codes.nbytes)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        """Some rows, by a slice, positions or a mask."""
        if isinstance(rows, slice):
            return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return replace(self, numbers=self.numbers[rows], codes=self.codes.take(rows, axis=0))

    def take_columns(self, columns: Indices) -> Self:
        """Some columns, given in rising order."""
        width = len(columns)
        places = np.full(self.n_columns + 1, width)
        places[columns] = np.arange(width)
        is_kept = places[self.positions] < width
        numbers = self.numbers if is_kept.all() else self.numbers[:, is_kept]
        codes = places.astype(code_type(width))[self.codes]
        return type(self)(numbers, places[self.positions[is_kept]], codes, width)

    def with_ones(self) -> Self:
        """With a last column of ones."""
        last, ones = self.n_columns, np.ones((len(self.codes), 1), self.dtype)
        codes = self.codes.astype(code_type(last + 1))
        codes[codes == last] += 1
        numbers = np.hstack([self.numbers, ones])
        return type(self)(numbers, np.append(self.positions, last), codes, last + 1)

    def with_numbers(self, columns: Indices, values: Floats) -> Self:
        """With these values in some columns that had codes."""
        is_replaced = np.isin(np.arange(self.n_columns + 1), columns)
        codes = np.where(is_replaced[self.codes], self.n_columns, self.codes)
        positions = np.append(self.positions, columns)
        order = np.argsort(positions)
        numbers = np.hstack([self.numbers, values], dtype=self.dtype)[:, order]
        return type(self)(numbers, positions[order], codes, self.n_columns)

    def toarray(self) -> Floats:
        """The matrix in full, in Fortran order."""
        n_rows = len(self.codes)
        full = np.zeros((self.n_columns + 1, n_rows))
        full[self.positions] = self.numbers.T
        for codes in self.codes.T:
            full[codes, np.arange(n_rows)] = 1
        return full[:-1].T

    def tocsr(self) -> sparse.csr_array:
        """For the few jobs that look at single values, in a slice of the rows."""
        is_stored = np.hstack([self.numbers != 0, self.codes < self.n_columns])
        columns = np.hstack([np.broadcast_to(self.positions, self.numbers.shape), self.codes])
        values = np.hstack([self.numbers, np.ones(self.codes.shape, self.dtype)])
        starts = np.append(0, np.cumsum(is_stored.sum(axis=1)))
        matrix = sparse.csr_array((values[is_stored], columns[is_stored], starts), self.shape)
        matrix.sort_indices()
        return matrix


def stack_rows(matrices: Sequence[Matrix]) -> Matrix:
    """The rows of matrices with the same columns. If their kinds differ, the result is sparse."""
    if all(isinstance(X, np.ndarray) for X in matrices):
        return np.vstack(matrices)
    if all(isinstance(X, CodedMatrix) for X in matrices):
        numbers = np.vstack([X.numbers for X in matrices])
        codes = np.vstack([X.codes for X in matrices])
        return replace(matrices[0], numbers=numbers, codes=codes)
    rows = [X.tocsr() if isinstance(X, CodedMatrix) else sparse.csr_array(X) for X in matrices]
    return sparse.vstack(rows, "csr")
