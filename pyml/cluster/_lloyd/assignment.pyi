from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans

class Assignment:
    labels: Codes
    distances: Floats
    centres: Centres
    def __init__(self, points: Points, start: Floats, threads: int) -> None: ...
    def step(self, groups: GroupMeans) -> tuple[float, int, int]: ...
