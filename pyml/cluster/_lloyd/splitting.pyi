from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Points

class Splitter:
    labels: Codes
    means: Floats
    masses: Floats
    gains: Floats
    def __init__(
        self,
        points: Points,
        weights: Floats,
        labels: Codes,
        means: Floats,
        masses: Floats,
        capacity: int,
        seed: int,
        threads: int,
    ) -> None: ...
    def propose(self, clusters: Indices) -> None: ...
    def split(self, parents: Indices, first_free: int) -> None: ...
