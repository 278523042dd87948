from pyml._core.arrays import Floats
from pyml.linear._problem.class_rows import ClassProblem

def newton_steps(
    problem: ClassProblem, start: Floats, is_hinge: bool, max_steps: int
) -> tuple[Floats, int]: ...
