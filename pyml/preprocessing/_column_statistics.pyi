import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Matrix

def column_statistics(
    matrix: Matrix, weights: Floats
) -> tuple[Floats, Floats, NDArray[np.bool_]]: ...
