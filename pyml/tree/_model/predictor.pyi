from pyml._core.arrays import Floats, Matrix
from pyml._linalg import RowStep
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.nodes import Nodes
from pyml.tree._model.router import Router

class Predictor:
    def __init__(
        self,
        trees: Nodes,
        router: Router | None,
        skipped: Matrix = None,
        odds: Floats | None = None,
        floor: float = 0,
    ) -> None: ...
    def sweep(
        self,
        table: FeatureMatrix,
        step: RowStep,
        threads: int,
        winner_only: bool = False,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> None: ...
