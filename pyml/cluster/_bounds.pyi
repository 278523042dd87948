from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points

class Bounds:
    labels: Codes
    distances: Floats
    def __init__(self, points: Points, centres: Centres, threads: int) -> None: ...
    def update(self, centres: Centres, moves: Floats) -> None: ...
