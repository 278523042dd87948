"""k-means and Gaussian mixtures."""

from typing import Any

import numpy as np

from pyml._base import state_of
from pyml._core.arrays import Floats
from pyml.export._converters.answers import Clusters
from pyml.export._graph.links import softmax
from pyml.export._graph.protobuf import Port
from pyml.export._graph.table import Table
from pyml.export._graph.values import Value, concatenate, groups, node, where


def k_means(state: Any, table: Table) -> Clusters:
    squares = _squares_to_centres(state, table)
    shape = (len(state.cluster_centers),)
    distances = Port(_distances(state, squares), np.float64, shape, "as transform gives")
    return Clusters(_best(-squares), {"distances": distances})


def k_means_distances(state: Any, table: Table) -> Table:
    distances = _distances(state, _squares_to_centres(state, table))
    return Table.of(distances, len(state.cluster_centers))


def mixture(state: Any, table: Table) -> Clusters:
    # log p_k(x) = offset_k - |factor_k (x - mean_k)|^2 / 2
    parts = state.mixture
    logs = _squared_distances(table.numbers(), parts.means, parts.factors) / -2 + parts.offsets
    probabilities = Port(softmax(logs), np.float64, (len(parts.means),), "of each component")
    densities = Port(logs.reduce("LogSumExp"), np.float64, (), "as score_samples gives")
    return Clusters(_best(logs), {"probabilities": probabilities, "log_density": densities})


def mixture_outliers(state: Any, table: Table) -> Clusters:
    densities = mixture(state_of(state.model), table).figures["log_density"]
    verdicts = where(densities.value > np.nextafter(state.offset, -np.inf), 1, -1)
    return Clusters(verdicts, {"log_density": densities}, "-1 for an outlier, else 1")


def _squares_to_centres(state: Any, table: Table) -> Value:
    points = table.numbers()
    if state.is_cosine:
        lengths = points.reduce("L2").unsqueeze()
        points *= where(lengths > 0, node("Reciprocal", lengths), 1.0)
    return _squared_distances(points, state.cluster_centers)


def _distances(state: Any, squares: Value) -> Value:
    return squares / 2 if state.is_cosine else node("Sqrt", squares)


def _squared_distances(points: Value, centres: Floats, factors: Floats | None = None) -> Value:
    """By subtraction, since |x|^2 + |c|^2 - 2 x.c loses its digits far from the origin.

    A centre's factor is a matrix or a diagonal, by which the differences are first multiplied.
    """
    parts = []
    for group in groups(*centres.shape):
        differences = points - centres[group, None]  # [centre, row, column]
        if factors is not None and factors.ndim == 3:
            differences = node("MatMul", differences, factors[group].swapaxes(1, 2))
        elif factors is not None:
            differences *= factors[group, None]
        parts.append(differences.reduce("SumSquare", axis=2))
    return node("Transpose", concatenate(parts, axis=0))


def _best(scores: Value) -> Value:
    best = scores.argmax()
    top = node("GatherElements", scores, best.unsqueeze(), axis=1).columns(0)
    return where(top > -np.inf, best, -1)
