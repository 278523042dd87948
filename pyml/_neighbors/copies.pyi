import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Points

def fingerprints(points: Points, threads: int) -> NDArray[np.uint64]: ...
def list_copies(
    found: Codes, distances: Floats, members: Indices, sources: Indices, are_members: bool, k: int
) -> tuple[Indices, Floats]: ...
