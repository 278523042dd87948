from pyml._core.arrays import Floats, Matrix

def strip_covariance(
    matrix: Matrix, shift: Floats, roots: Floats | None, total: float, rounded: bool, threads: int
) -> tuple[Floats, Floats]: ...
def row_products(matrix: Matrix, shift: Floats | None, threads: int) -> Floats: ...
def strip_product(
    matrix: Matrix,
    vectors: Matrix,
    threads: int,
    shift: Floats | None = None,
    bias: Floats | None = None,
) -> tuple[Matrix, bool]: ...
