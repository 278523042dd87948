from pyml._core.arrays import Floats
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.trees import Trees

class Explainer:
    def __init__(self, trees: Trees) -> None: ...
    def explain(self, table: FeatureMatrix, threads: int) -> Floats: ...
