import numpy as np

from pyml._core.arrays import Singles
from pyml.manifold._edges import Edges

class Epochs:
    positions: Singles
    def __init__(
        self,
        edges: Edges,
        positions: Singles,
        a: float,
        b: float,
        soft_core: float,
        rng: np.random.Generator,
        threads: int,
    ) -> None: ...
    def run(self, step: float, push: float) -> None: ...
