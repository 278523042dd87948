from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml.tree._bagging.impurity import Impurity
from pyml.tree._bagging.rank_matrix import RankMatrix

class Grower:
    def __init__(
        self,
        table: RankMatrix,
        order: Indices,
        impurity: Impurity,
        quota: int,
        max_depth: int,
        hard_votes: bool,
    ) -> None: ...
    def grow(
        self, weights: Codes, unit: float, least_weight: int, seed: int
    ) -> tuple[NDArray[Any], NDArray[np.int64], Floats, tuple[Codes, Floats, Floats]]: ...
