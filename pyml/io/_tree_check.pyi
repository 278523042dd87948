from pyml._core.arrays import Indices
from pyml.tree._trees import Trees

def are_sound(trees: Trees, n_levels: Indices) -> bool: ...
