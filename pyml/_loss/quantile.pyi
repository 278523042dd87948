from numpy.typing import ArrayLike

from pyml._loss.base import Loss

class Pinball(Loss):
    def __init__(self, quantiles: ArrayLike, /) -> None: ...

class AbsoluteError(Pinball):
    def __init__(self, n_targets: int = 1, /) -> None: ...
