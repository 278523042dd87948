"""The size at which a layout's pull and push are in balance.

Any smaller, and a curve buckles and tears as it expands. Any larger, and it breaks into beads.
No local optimiser finds this size in time, since every point would have to travel far.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from pyml._core.arrays import Floats, Singles
from pyml.manifold._adjacency import Adjacency

SAMPLED_EDGES, SAMPLED_POINTS = 8000, 500  # the size is then known within a few percent
BINS_PER_OCTAVE, SIZES_PER_OCTAVE = 8, 16
SLACK = 0.8  # the optimiser makes edges longer than smoothing left them
LEAST_SQUARE = 2.0**-50


class Lengths(NamedTuple):
    """A histogram of squared lengths, with a row of `squares` for each size that is tried."""

    squares: Floats
    shares: Floats

    @classmethod
    def of(cls, squares: Floats, weights: Singles | None, sizes: Floats) -> "Lengths":
        octaves = np.log2(squares / LEAST_SQUARE + 1)
        counts = np.bincount((BINS_PER_OCTAVE * octaves).astype(np.intp), weights)
        bins = np.flatnonzero(counts)
        middles = LEAST_SQUARE * 2 ** ((bins + 0.5) / BINS_PER_OCTAVE)
        return cls(np.outer(sizes**2, middles), counts[bins] / (counts.sum() or 1))

    def mean(self, function: Callable[[Floats], Floats]) -> Floats:
        """The mean of a function of the squared length, at each size."""
        return function(self.squares) @ self.shares


class Forces(NamedTuple):
    """How a kind of map sizes a connected component.

    `pressure(edges, pairs, share)` is the sum of force times length, positive if it would expand a
    component with this share of all points. Groups that are barely linked would drift apart until
    each is a dot, so the radius is at most `round_radius`, plus `radius_per_hop` of depth.
    """

    pressure: Callable[[Lengths, Lengths, float], Floats]
    least_radius: float
    round_radius: float
    radius_per_hop: float


def balanced_radius(
    graph: Adjacency,
    shape: Floats,
    depth: int,
    share: float,
    forces: Forces,
    rng: np.random.Generator,
) -> float:
    """The least RMS radius at which the pressure is relieved. That of `shape` is 1."""
    least = forces.least_radius
    most = max(least, forces.round_radius * math.sqrt(share) + forces.radius_per_hop * depth)
    sizes = np.geomspace(least, most, 1 + int(SIZES_PER_OCTAVE * math.log2(most / least)))
    drawn = np.arange(0, len(graph.others), len(graph.others) // SAMPLED_EDGES | 1)
    gaps = shape[graph.starts.searchsorted(drawn, "right") - 1] - shape[graph.others[drawn]]
    edges = Lengths.of(np.square(gaps).sum(axis=1), graph.weights[drawn], sizes)
    points = rng.choice(shape, min(len(shape), SAMPLED_POINTS), replace=False)
    pairs = Lengths.of(pdist(points, "sqeuclidean"), None, sizes)
    return SLACK * float(sizes[forces.pressure(edges, pairs, share) <= 0].min(initial=most))
