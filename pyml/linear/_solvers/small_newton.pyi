from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective

def newton_steps(
    objective: Objective, start: Floats, tol: float, max_steps: int
) -> tuple[Floats, int]: ...
