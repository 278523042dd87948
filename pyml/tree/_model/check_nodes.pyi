from pyml._core.arrays import Indices
from pyml.tree._model.trees import Trees

def are_sound(trees: Trees, n_levels: Indices) -> bool: ...
