from pyml._loss.base import Loss

class SquaredError(Loss):
    def __init__(self, n_targets: int = 1, /) -> None: ...
