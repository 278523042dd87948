from numpy.typing import ArrayLike

from pyml._core.arrays import Floats
from pyml._loss.base import Loss

class Huber(Loss):
    def __init__(self, widths: ArrayLike, /) -> None: ...
    @staticmethod
    def suited_to(
        targets: Floats, weights: Floats | None = None, offsets: Floats | None = None
    ) -> Huber: ...
