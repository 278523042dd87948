from pyml._core.arrays import Codes, Singles
from pyml._distances import Points

def least_stored(
    matrix: Points, excluded: Codes, k: int, unit: float, threads: int
) -> tuple[Codes, Singles]: ...
