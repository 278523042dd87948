from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._distances.centres import Centres
from pyml._distances.points import Points

def move_points(
    points: Points,
    weights: Floats | None,
    old: Codes,
    new: Codes,
    origins: Floats,
    sums: Floats,
    masses: Floats,
    counts: Indices,
    threads: int,
) -> int: ...
def summed_distances(points: Points, centres: Centres, weights: Matrix, threads: int) -> Floats: ...
