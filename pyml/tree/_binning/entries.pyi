from pyml._core.arrays import Matrix
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix

def bin_entries(bins: Bins, table: FeatureMatrix, threads: int) -> Matrix: ...
