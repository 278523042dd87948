from typing import Self

from pyml._core.arrays import Floats, Indices, Matrix

class RowStep: ...

class Design:
    matrix: Matrix
    shift: Floats
    n_rows: int
    n_columns: int
    n_stored: float
    threads: int
    def __init__(self, matrix: Matrix, threads: int, shift: Floats | None = None) -> None: ...
    def product(
        self, coef: Floats, bias: Floats, skip_zeros: bool = False
    ) -> tuple[Floats, bool]: ...
    def transposed_product(self, factors: Floats) -> Floats: ...
    def sweep(
        self,
        coef: Floats | None,
        bias: Floats,
        step: RowStep,
        backward: bool = True,
        skip_zeros: bool = True,
    ) -> tuple[float, Floats, Floats]: ...
    def column_sums(self, weights: Floats | None) -> tuple[Floats, Floats, Floats, Floats]: ...
    def gram(self, weights: Floats | None, extra: Design | None = None) -> Floats: ...
    def take_rows(self, rows: slice | Indices) -> Self: ...
    def dense_columns(self, columns: Indices) -> Floats: ...
