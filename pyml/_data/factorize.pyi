from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Codes, Indices

def factorize(values: NDArray[Any]) -> tuple[Codes, Indices]: ...
