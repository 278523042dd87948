from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml._distances import Points

class CellSearch:
    unit: float
    def __init__(
        self,
        rows: Matrix,
        starts: Indices,
        centres: Floats,
        shift: Floats,
        unit: float,
        is_manhattan: bool,
        threads: int,
    ) -> None: ...
    def search(
        self,
        queries: Points,
        homes: Codes,
        excluded: Codes,
        k: int,
        reaches: Floats,
        threads: int,
    ) -> tuple[Codes, Singles]: ...
