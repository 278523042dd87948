from pyml._core.arrays import Floats, Matrix

def affine_columns(
    values: Matrix,
    before: Floats,
    factor: Floats,
    after: Floats,
    out: Matrix,
    transposed: bool,
    threads: int,
) -> bool: ...
