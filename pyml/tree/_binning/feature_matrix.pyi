from pyml._core.arrays import Indices, Matrix

class FeatureMatrix:
    data: Matrix
    n_rows: int
    n_columns: int
    is_sparse: bool
    is_float32: bool
    def __init__(self, data: Matrix) -> None: ...
    def shuffled(self, columns: Indices, order: Indices) -> FeatureMatrix: ...
    def gather(self, columns: Indices, rows: Indices | None) -> Matrix: ...
