from pyml._core.arrays import Floats
from pyml._design import RowStep

class SquaredLoss(RowStep):
    def __init__(self, targets: Floats, origin: Floats, weights: Floats | None) -> None: ...
