from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Codes, Indices
from pyml.tree._boost.growth.grower import Grower

class GrownTrees:
    def __len__(self) -> int: ...
    def first(self, n_trees: int) -> tuple[NDArray[Any], Indices, Codes]: ...
    def add(self, grower: Grower) -> None: ...
