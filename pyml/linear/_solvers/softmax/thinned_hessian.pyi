import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._linalg import RowStep

class ThinnedHessian(RowStep):
    grain: float
    def __init__(
        self, rows: NDArray[np.float32], weights: Floats, n_classes: int, threads: int
    ) -> None: ...
    def times(self, move: Floats) -> Floats: ...
    def column_sums(self) -> Floats: ...
