from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml.tree._model.trees import Trees

class Nodes:
    columns: Indices
    n_outputs: int
    def __init__(self, trees: Trees, origins: Floats | None = None) -> None: ...

def copy_nodes(
    trees: Trees,
    out: NDArray[Any],
    first: int,
    set_shift: int,
    mixed_shift: int,
    vector_shift: int,
) -> None: ...
def copy_crowns(trees: Trees, out: NDArray[Any], max_nodes: int) -> Indices: ...
def subtree_sums(nodes: NDArray[Any], first: int, values: Floats) -> Floats: ...
def first_leaves(nodes: NDArray[Any], n_leaves: Floats) -> Indices: ...
