from pyml._core.arrays import Matrix
from pyml.tree._binning.bins import Bins

class RankMatrix:
    bins: Bins
    n_rows: int
    n_features: int
    is_sparse: bool
    def __init__(self, bins: Bins, by_feature: Matrix | None, by_row: Matrix) -> None: ...
