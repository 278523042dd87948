from typing import Any

from pyml._core.arrays import Floats

def parse_numerals(values: list[Any]) -> Floats | None: ...
