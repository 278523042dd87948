from pyml._core.arrays import Codes, Floats, Matrix, Singles
from pyml._distances import Points

def rescore(
    rows: Matrix, queries: Points, candidates: Codes, k: int, unit: float, threads: int
) -> tuple[Codes, Singles, Floats]: ...
def refine(rows: Matrix, known: Codes, unit: float, threads: int) -> tuple[Codes, Singles]: ...
