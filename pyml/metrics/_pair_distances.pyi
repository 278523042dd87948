from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._distances import Points

def dense_distance_sums(
    points: Points,
    codes: Codes,
    weights: Floats,
    means: Floats,
    to_means: Floats,
    between_means: Floats,
    threads: int,
) -> Floats: ...
def sparse_distance_sums(
    matrix: Matrix,
    by_column: Matrix,
    rows: Indices,
    codes: Codes,
    weights: Floats,
    n_clusters: int,
    threads: int,
) -> Floats: ...
