from pyml._core.arrays import Indices, Matrix
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix

class BinMapper:
    def __init__(self, bins: Bins, n_columns: int, threads: int = 1) -> None: ...
    def fill(
        self, table: FeatureMatrix, rows: Indices | None, out: Matrix, threads: int
    ) -> None: ...
