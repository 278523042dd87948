from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Floats

def add_leaf_values(leaves: NDArray[Any], values: Floats, scores: Floats, threads: int) -> None: ...
