from pyml._loss.base import Loss

class Tweedie(Loss):
    power: float
    def __init__(self, power: float, n_targets: int = 1, /) -> None: ...
