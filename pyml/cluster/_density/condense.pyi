import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Indices, Singles

def condense(
    edges: NDArray[np.void], counts: Indices, cores: Singles, min_cluster_size: int
) -> tuple[Codes, Indices, Singles, Codes, Singles]: ...
