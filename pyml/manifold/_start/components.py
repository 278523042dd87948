"""A start from the graph: each connected component gets its shape, its size, and a place."""

import math
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml.manifold._adjacency import Adjacency
from pyml.manifold._start.balance import Forces, balanced_radius
from pyml.manifold._start.coarsening import contract, find_components
from pyml.manifold._start.multilevel import Hierarchy, spectral, unrolled
from pyml.manifold._start.principal import principal_start

# As shares of the mean weight: an edge that holds nothing together, and one that is no short cut.
NEGLIGIBLE_WEIGHT, LIGHT_WEIGHT = 1e-3, 0.1
MOST_SHAPED = 256  # the smaller components of a graph with more begin as round clouds
FEWEST_HOPS = 3  # and so do minor ones that are too shallow to fold
CLEARING_PASSES, WIDENING = 30, 1.05  # each pass that finds no room spreads them all a little


class Components(NamedTuple):
    """The connected components: each node's label, and each one's depth in hops and size."""

    labels: Codes
    depths: Codes
    sizes: Indices

    @classmethod
    def of(cls, graph: Adjacency) -> "Components":
        mean = float(graph.weights.mean())
        labels, depths = find_components(graph, NEGLIGIBLE_WEIGHT * mean)
        cores, core_depths = find_components(graph, LIGHT_WEIGHT * mean)
        np.maximum.at(depths, labels, core_depths[cores])
        return cls(labels, depths, np.bincount(labels))

    def part(self, graph: Adjacency, label: int) -> tuple[Indices, Adjacency]:
        """The nodes of one component, and their graph."""
        nodes = np.flatnonzero(self.labels == label)
        if len(nodes) == len(graph):
            return nodes, graph
        renumbered = np.full(len(graph), -1, np.int32)
        renumbered[nodes] = np.arange(len(nodes))
        return nodes, contract(graph, renumbered, nodes)


def graph_start(
    graph: Adjacency,
    radii: Singles | None,
    coordinates: Matrix | None,
    n_axes: int,
    forces: Forces,
    rng: np.random.Generator,
    threads: int,
) -> Floats:
    """Unroll the graph, or take its eigenmap if there are no `radii`: distances to neighbours.

    The graph cannot say how its components lie, so they follow the `coordinates`, if there are any.
    """
    components = Components.of(graph)
    positions = forces.least_radius * rng.standard_normal((len(graph), n_axes)) / math.sqrt(n_axes)
    extents = np.full(len(components.sizes), 2 * forces.least_radius)
    largest = np.argsort(-components.sizes, kind="stable")[:MOST_SHAPED]
    for label in largest:
        depth, share = int(components.depths[label]), components.sizes[label] / len(graph)
        if depth == 0 or (depth < FEWEST_HOPS and share < 0.5):
            continue
        nodes, part = components.part(graph, label)
        hierarchy = Hierarchy.of(part)
        if radii is None:
            shape = spectral(hierarchy, n_axes, threads)
        else:
            shape = unrolled(hierarchy, radii[nodes], depth, n_axes, threads)
        unit, radius = _normalised(shape)
        if radius > 0:
            positions[nodes] = balanced_radius(part, unit, depth, share, forces, rng) * unit
            reach = np.quantile(np.linalg.norm(positions[nodes], axis=1), 0.98)  # but for strays
            extents[label] = reach + 2 * forces.least_radius
    if len(extents) > 1:
        centres = _centres(components, coordinates, n_axes, rng, threads)
        positions += _cleared(centres, extents, largest, forces.round_radius)[components.labels]
    return positions


def room_needed(
    graph: Adjacency, positions: Singles, forces: Forces, rng: np.random.Generator
) -> float:
    """The factor, 1 or more, by which a map must grow to bring its longest component to balance."""
    components = Components.of(graph)
    label = int(components.depths.argmax())
    nodes, part = components.part(graph, label)
    unit, radius = _normalised(positions[nodes])
    if radius < forces.least_radius:
        return 1.0
    depth, share = int(components.depths[label]), len(nodes) / len(graph)
    forces = forces._replace(least_radius=radius)
    return max(1.0, balanced_radius(part, unit, depth, share, forces, rng) / radius)


def _normalised(positions: Singles) -> tuple[Floats, float]:
    """The positions centred and at an RMS radius of 1, and the radius that they had."""
    centred = positions - positions.mean(axis=0, dtype=np.float64)
    radius = float(np.linalg.norm(centred)) / math.sqrt(len(centred))
    return centred / (radius or 1), radius


def _centres(
    components: Components,
    coordinates: Matrix | None,
    n_axes: int,
    rng: np.random.Generator,
    threads: int,
) -> Floats:
    noise = rng.standard_normal((len(components.sizes), n_axes))
    if coordinates is None:
        return noise
    scores = principal_start(coordinates, n_axes, threads)
    sums = np.column_stack([np.bincount(components.labels, axis) for axis in scores.T])
    return np.asarray(sums / components.sizes[:, None] + 1e-3 * noise)  # rings may share a centre


def _cleared(centres: Floats, extents: Floats, largest: Indices, least_radius: float) -> Floats:
    """Move the components until none overlaps one of the `largest`. The smaller one gives way."""
    centres = centres - centres[largest[0]]
    typical = math.sqrt(np.square(centres - centres.mean(axis=0)).sum(axis=1).mean())
    # Discs in a plane fill about half of it at this scale. A giant must not set it for the rest,
    # and a few need more room, or the push would space them evenly.
    packed = math.sqrt(np.square(extents).sum() - extents.max() ** 2)
    centres *= max(packed, least_radius) / typical
    for _ in range(CLEARING_PASSES):
        is_smaller, is_clear = np.ones(len(centres), bool), True
        for label in largest:
            is_smaller[label] = False
            gaps = centres - centres[label]
            excess = (extents + extents[label]) / np.maximum(np.linalg.norm(gaps, axis=1), 1e-30)
            is_inside = is_smaller & (excess > 1)
            centres[is_inside] = centres[label] + gaps[is_inside] * excess[is_inside, None]
            is_clear &= bool(np.all(excess[is_inside] < WIDENING))
        if is_clear:
            break
        centres *= WIDENING
    return np.asarray(centres)
