from pyml._core.arrays import Floats, Matrix
from pyml._linalg.base import Design

class SparseDesign(Design):
    @staticmethod
    def of_shifted(matrix: Matrix, threads: int, shift: Floats) -> SparseDesign: ...
