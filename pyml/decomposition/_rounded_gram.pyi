from pyml._core.arrays import Floats, Matrix

def rounded_gram(
    matrix: Matrix, shift: Floats, weights: Floats | None, threads: int
) -> tuple[Floats, Floats]: ...
