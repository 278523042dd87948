from collections.abc import Callable

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective

class Recorder:
    def __init__(self, capacity: int, size: int) -> None: ...
    def add(self, iteration: int, loss: float, theta: Floats) -> None: ...
    def records(self) -> Floats: ...

class FixedRateDescent:
    def __init__(self, objective: Objective, rate: float) -> None: ...
    def run(
        self,
        start: Floats,
        iteration: int,
        max_iter: int,
        tol: float,
        target: float,
        recorder: Recorder,
        report: Callable[[int], None],
    ) -> tuple[Floats, int, bool]: ...
