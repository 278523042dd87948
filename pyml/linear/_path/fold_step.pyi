from pyml._core.arrays import Data, Floats, Indices
from pyml._linalg import RowStep
from pyml._loss import Loss

class FoldStep(RowStep):
    values: Floats
    def __init__(
        self, loss: Loss, targets: Data, offsets: Floats | None, shares: Floats, folds: Indices
    ) -> None: ...
