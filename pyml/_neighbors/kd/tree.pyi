from pyml._core.arrays import Codes, Matrix, Singles
from pyml._distances import Points

class KDTree:
    unit: float
    def __init__(self, rows: Matrix, unit: float, is_manhattan: bool, threads: int) -> None: ...
    def search(
        self, queries: Points, excluded: Codes, k: int, threads: int
    ) -> tuple[Codes, Singles]: ...
