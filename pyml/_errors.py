"""Errors that engines raise by column position, and estimators then put a name to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from pyml._core.arrays import Matrix

OUT_OF_RANGE = "has values too large or too small to square (outside 1e-140 to 1e140); rescale it"


class ColumnError(ValueError):
    """Something is wrong with one column of X."""

    def __init__(self, column: int, problem: str, names: Sequence[str] | None = None) -> None:
        super().__init__(column, problem)
        self.column, self.problem, self.names = column, problem, names

    def __str__(self) -> str:
        label = self.column if self.names is None else repr(self.names[self.column])
        return f"Column {label} of X {self.problem}."


class GapError(ColumnError):
    """A column of X holds NaN."""


@contextmanager
def naming_columns(names: Sequence[str] | None) -> Iterator[None]:
    """Give these names to any `ColumnError` raised inside."""
    try:
        yield
    except ColumnError as error:
        error.names = names
        raise


def require_finite(X: Matrix, names: Sequence[str] | None = None) -> None:
    """Name the first NaN or infinity. Call it once a real pass over X has shown a sign of one."""
    if isinstance(X, np.ndarray):
        rows, columns = np.nonzero(~np.isfinite(X))
    elif not sparse.issparse(X):
        return  # a coded matrix is finite by construction
    else:
        entries = np.flatnonzero(~np.isfinite(X.data))
        rows, columns = np.searchsorted(X.indptr, entries, "right") - 1, X.indices[entries]
    if len(rows):
        kind = "NaN" if np.isnan(X[rows[0], columns[0]]) else "infinity"
        problem = f"contains {kind}, first in row {rows[0]}; a TableEncoder can fill gaps"
        raise (GapError if kind == "NaN" else ColumnError)(int(columns[0]), problem, names)
