from pyml._core.arrays import Singles
from pyml.manifold._edges import Edges

class Descent:
    positions: Singles
    repulsion: Singles
    def __init__(self, edges: Edges, positions: Singles, threads: int) -> None: ...
    def step(self, exaggeration: float, total_closeness: float, learning_rate: float) -> None: ...
