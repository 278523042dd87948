from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml.tree._bagging.impurity import Impurity
from pyml.tree._bagging.rank_matrix import RankMatrix

def draw_bootstrap(n_rows: int, seed: int) -> NDArray[np.int32]: ...

class DeepGrower:
    def __init__(
        self,
        table: RankMatrix,
        targets: Floats,
        order: Indices,
        impurity: Impurity,
        quota: int,
        max_depth: int,
        hard_votes: bool,
        weight_unit: float,
    ) -> None: ...
    def grow(
        self, weights: NDArray[np.int32], seed: int
    ) -> tuple[NDArray[Any], Codes, Floats, NDArray[np.uint8], Floats]: ...
