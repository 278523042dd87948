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
        max_trees: int,
    ) -> None: ...
    def grow(
        self, weights: Codes, units: Floats, least_weights: Codes, seeds: NDArray[np.uint64]
    ) -> tuple[NDArray[Any], Indices, NDArray[np.int64], Floats, tuple[Codes, Floats, Floats]]: ...
