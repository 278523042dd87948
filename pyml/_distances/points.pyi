from collections.abc import Sequence
from typing import Self

from pyml._core.arrays import Floats, Indices, Matrix

class Points:
    matrix: Matrix
    rows: Indices | None
    n_rows: int
    n_columns: int
    is_sparse: bool
    is_wide: bool
    normalized: bool
    def __init__(
        self, matrix: Matrix, rows: Indices | None = None, normalized: bool = False
    ) -> None: ...
    def take(self, rows: Indices) -> Self: ...
    def dense(self, rows: Indices | Sequence[int]) -> Floats: ...
