import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._distances import Points

def seed_centres(
    points: Points, weights: Floats, n_centres: int, rng: np.random.Generator, threads: int
) -> Indices: ...
