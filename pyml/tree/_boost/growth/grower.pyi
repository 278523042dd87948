import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._source.lockstep import Pooled
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.growth.settings import TreeSettings

class Grower:
    def __init__(
        self,
        table: BinnedTable,
        settings: TreeSettings,
        n_train: int,
        weights: Floats | None = None,
        threads: int = 1,
        first_row: int = 0,
        n_train_in_all: int | None = None,
        effective_rows: float | None = None,
    ) -> None: ...
    def grow(
        self, gradients: NDArray[np.float32], hessians: NDArray[np.float32], sums: Floats, seed: int
    ) -> Pooled[None]: ...
    def leaves(self) -> Indices: ...
