from pyml._core.arrays import Codes, Singles
from pyml.manifold._adjacency import Adjacency

class Edges:
    n_points: int
    graph: Adjacency
    def __init__(
        self, neighbours: Codes, weights: Singles, of_sum: float, of_product: float, threads: int
    ) -> None: ...
    def log_ratios(self, positions: Singles, threads: int) -> float: ...
