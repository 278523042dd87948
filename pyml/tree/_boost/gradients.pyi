from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats

class Kind(IntEnum):
    GIVEN = 0
    LOGISTIC = 1
    SOFTMAX = 2
    SQUARED = 3
    HUBER = 4
    QUANTILE = 5
    POISSON = 6

class Gradients:
    gradients: NDArray[np.float32]
    hessians: NDArray[np.float32]
    def __init__(
        self,
        kind: Kind,
        parameter: float,
        targets: Floats,
        weights: Floats | None,
        n_outputs: int,
        threads: int,
    ) -> None: ...
    def update(self, scores: Floats) -> Floats: ...
    def to_cells(
        self, output: int, scales: Floats, cells: NDArray[np.int64], threads: int
    ) -> None: ...
