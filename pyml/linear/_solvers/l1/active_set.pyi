from pyml._core.arrays import Floats
from pyml.linear._problem.curvature import Mask

def minimize_in_turn(
    hessian: Floats,
    linear: Floats,
    lambda1: Floats,
    lambda2: Floats,
    is_positive: Mask,
    start: Floats,
) -> Floats: ...
