from pyml._core.arrays import Codes, Floats
from pyml._distances import Points

class Components:
    def __init__(self, means: Floats, factors: Floats, offsets: Floats) -> None: ...
    def score(
        self, points: Points, with_posteriors: bool, threads: int
    ) -> tuple[Floats, Codes, Floats]: ...
    def moments(
        self, points: Points, weights: Floats, labels: Codes | None, threads: int
    ) -> tuple[float, Floats, Floats, Floats]: ...
