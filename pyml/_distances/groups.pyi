from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._distances.centres import Centres
from pyml._distances.points import Points

class GroupMeans:
    masses: Floats
    sizes: Indices
    def __init__(
        self, points: Points, weights: Floats | None, origins: Floats, threads: int
    ) -> None: ...
    def assign(self, labels: Codes) -> int: ...
    def means(self) -> Floats: ...

def summed_distances(points: Points, centres: Centres, weights: Matrix, threads: int) -> Floats: ...
