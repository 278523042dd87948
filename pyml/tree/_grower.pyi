from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml.tree._binned import BinnedTable

class Grower:
    def __init__(
        self,
        table: BinnedTable,
        n_train: int,
        weights: NDArray[np.int64] | None,
        directions: NDArray[np.int8],
        max_depth: int,
        row_share: float,
        threads: int,
    ) -> None: ...
    def grow(
        self,
        cells: NDArray[np.int64],
        rules: dict[str, float],
        allowed: NDArray[np.uint8],
        seed: int,
    ) -> tuple[NDArray[Any], list[NDArray[np.uint8]]]: ...
    def add_to_scores(self, values: Floats, scores: Floats) -> None: ...
