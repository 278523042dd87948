from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.pooling import Pooled

class Grower:
    leaves: NDArray[Any]
    def __init__(
        self,
        table: BinnedTable,
        n_train: int,
        n_train_in_all: int,
        weights: NDArray[np.int64] | None,
        directions: NDArray[np.int8],
        max_depth: int,
        threads: int,
    ) -> None: ...
    def grow(
        self,
        cells: NDArray[np.int64],
        rules: dict[str, float],
        allowed: NDArray[np.uint8],
        row_share: float,
        seed: int,
    ) -> Pooled[tuple[NDArray[Any], list[NDArray[np.uint8]]]]: ...
