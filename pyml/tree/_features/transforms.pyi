from collections.abc import Sequence

from pyml._core.arrays import Floats
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._features.derived import ColumnPair, LevelLookup
from pyml.tree._features.linear_term import LinearTerm

OPERATIONS: tuple[str, ...]

class Transform:
    def fill(self, matrix: FeatureMatrix, out: Floats, threads: int) -> None: ...

class FeatureTransform(Transform):
    def __init__(self, lookups: Sequence[LevelLookup], pairs: Sequence[ColumnPair]) -> None: ...

class LinearTransform(Transform):
    def __init__(self, term: LinearTerm) -> None: ...

def soft_clip(values: Floats, centres: Floats, scales: Floats) -> Floats: ...
