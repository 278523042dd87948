from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._linalg import RowStep
from pyml._loss.base import Loss

class LossStep(RowStep):
    loss: Loss
    row_curvature: Floats
    def __init__(
        self,
        loss: Loss,
        targets: NDArray[Any],
        weights: Floats | None,
        origin: Floats | None = None,
        offsets: Floats | None = None,
    ) -> None: ...
