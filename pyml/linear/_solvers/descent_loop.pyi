from collections.abc import Callable

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective

class Quadratic:
    def __init__(self, rows: Floats, targets: Floats, constant: float) -> None: ...
    def __call__(self, theta: Floats) -> tuple[float, Floats]: ...

class Recorder:
    def __init__(self, capacity: int, size: int) -> None: ...
    def records(self) -> Floats: ...

class Descent:
    def __init__(self, objective: Objective, steps: Floats, lever: Floats) -> None: ...
    def run(
        self,
        start: Floats,
        adaptive: bool,
        max_iter: int,
        tol: float,
        recorder: Recorder,
        report: Callable[[int], None],
    ) -> tuple[Floats, int, bool]: ...
