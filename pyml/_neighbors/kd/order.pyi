from pyml._core.arrays import Indices
from pyml._distances import Points

def tree_order(points: Points, threads: int) -> Indices: ...
