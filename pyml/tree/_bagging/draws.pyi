import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats

def draw_bootstrap(n_rows: int, seeds: NDArray[np.uint64]) -> Codes: ...
def thin(counts: Codes, chances: Floats, seeds: NDArray[np.uint64]) -> Codes: ...
