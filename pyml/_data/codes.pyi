from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Floats

def sum_by_code(codes: NDArray[Any], n_codes: int, weights: Floats | None) -> Floats: ...
def recode(codes: NDArray[Any], table: NDArray[Any], out: NDArray[Any]) -> None: ...
