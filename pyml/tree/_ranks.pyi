from pyml._core.arrays import Indices
from pyml.tree._bins import Bins
from pyml.tree._table import Table

class RankedTable:
    bins: Bins
    n_rows: int
    n_features: int
    def __init__(self, bins: Bins, table: Table, rows: Indices | None, threads: int) -> None: ...
