from numpy.typing import ArrayLike

from pyml._loss.base import Loss

class Huber(Loss):
    def __init__(self, widths: ArrayLike, /) -> None: ...
