from pyml._core.arrays import Indices, Matrix
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix

class BinnedTable:
    bins: Bins
    n_rows: int
    n_features: int
    n_cells: int
    def __init__(
        self, bins: Bins, parts: list[tuple[FeatureMatrix, Indices | None]], threads: int
    ) -> None: ...
    @staticmethod
    def of_bins(bins: Bins, by_feature: Matrix, threads: int) -> BinnedTable: ...
