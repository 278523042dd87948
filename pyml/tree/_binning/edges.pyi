from pyml._core.arrays import Floats, Indices, Matrix

def find_edges(
    values: Matrix, weights: Floats | None, starts: Indices, max_edges: int
) -> tuple[Floats, Indices]: ...
