from pyml._loss.base import Loss

class SquaredHinge(Loss):
    def __init__(self, n_classes: int, /) -> None: ...
