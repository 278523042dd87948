"""Array types shared by all layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
Codes: TypeAlias = NDArray[np.int32]  # positions in a list of labels

# A checked matrix: a float32 or float64 ndarray of any layout, or a canonical CSR array.
Matrix: TypeAlias = Any

# What users pass: an array, nested lists, a sparse matrix, a data frame or a series.
Data: TypeAlias = Any
