from pyml._core.arrays import Floats, Indices
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.trees import Trees

class Explainer:
    def __init__(self, trees: Trees, players: Indices) -> None: ...
    def explain(self, table: FeatureMatrix, threads: int) -> Floats: ...
