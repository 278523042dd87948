from pyml._core.arrays import Floats, Matrix
from pyml._linalg import RowStep
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.router import Router
from pyml.tree._model.trees import Trees

class Predictor:
    def __init__(self, trees: Trees, router: Router | None, skipped: Matrix = None) -> None: ...
    def sweep(
        self,
        table: FeatureMatrix,
        step: RowStep,
        threads: int,
        winner_only: bool = False,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> None: ...
