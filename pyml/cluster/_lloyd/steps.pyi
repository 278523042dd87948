from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points

class Steps:
    centres: Centres
    labels: Codes
    means: Floats
    masses: Floats
    inertia: float
    gain: float
    def __init__(
        self,
        points: Points,
        weights: Floats | None,
        start: Floats,
        hints: Codes | None,
        threads: int,
    ) -> None: ...
    def step(self, exact: bool) -> bool: ...
    def descend(self, max_steps: int, tol: float) -> float: ...

def advance_all(
    centres: Floats, targets: Floats, velocities: Floats, exact: bool, normalized: bool
) -> None: ...
