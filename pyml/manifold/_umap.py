"""Uniform manifold approximation and projection."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import lru_cache
from typing import ClassVar

import numpy as np
from scipy.optimize import curve_fit

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats, Matrix, Singles
from pyml._data import check_choice, check_integer, check_number
from pyml._neighbors import Neighbours
from pyml._state import Fitted
from pyml.manifold._bandwidths import fuzzy_weights
from pyml.manifold._edges import Edges
from pyml.manifold._epochs import Epochs
from pyml.manifold._map import Layout, NeighborMap, shrunk
from pyml.manifold._start import Forces, Lengths
from pyml.manifold._supervision import TARGET_METRICS, Target, read_targets, supervised

# Lengths, in units of the spread.
START_SIZE, SOFT_CORE, GROUP_SIZE = 5.0, 0.1, 0.2
FIRST_STEP, LONGEST_STEP = 5.0, 0.8  # over the root of the epochs, so that fewer go nearly as far
LEAST_RADIUS, ROUND_RADIUS, RADIUS_PER_HOP = 0.5, 7.5, 0.2  # a curve settles at about 0.1 a hop
# An edge pulls both of its ends and a random point pushes one, which makes a half. A little more
# keeps more neighbours.
PUSH_PER_SAMPLE = 0.6
GATHERING_SHARE, GATHERING_PUSH = 0.3, 0.2  # of the epochs, and of the push


@with_parameters
class RereUMAP(NeighborMap):
    """UMAP: a map of the fuzzy graph of nearest neighbours (McInnes, Healy and Melville, 2018).

    An epoch costs O(n * n_neighbors). Copies of a row count once. The model keeps its training
    rows, for `transform`.

    Parameters
    ----------
    n_components : int, default 2
        Up to 1,024.
    n_neighbors : int, default 15
        Other rows, so one more than umap-learn takes for the same number.
    min_dist : float, default 0.1
        Points nearer than this count as touching. It is at most `spread`.
    spread : float, default 1
        The scale of the map.
    n_epochs : int, optional
        The default falls from 500 at 2,800 rows, through 120 at 100,000, to 50 at a million.
    learning_rate : float, default 1
    negative_sample_rate, repulsion_strength : float, default 5 and 1
        Their product is the push of random points for each unit of pull. Neither changes the time.
    set_op_mix_ratio : float, default 1
        1 joins rows if either lists the other; 0, only if both do.
    target_weight : float, default 0.5
        How much a y that is given to `fit` counts: 0 not at all, and 1 cuts all edges between
        classes. None, NaN and the class -1 mark unlabelled rows.
    target_metric : {"auto", "categorical", "l2"}, default "auto"
        Whether y holds classes or a quantity. "auto" takes text as classes, and whole numbers
        if there are at most 20 or they count up like codes.
    metric : str, default "euclidean"
        Or "cosine", "correlation", "manhattan", or "precomputed": X then holds distances to the
        training rows, all in a dense matrix or the nearest in a sparse one.
    init : str or array of shape (n_rows, n_components), default "graph"
        "graph" unrolls the graph of neighbours, and "spectral" takes its Laplacian eigenmap.
        "pca" and "random" know nothing of the graph, and may tear curves and groups.
    callback : callable, optional
        Called as ``callback(epoch, embedding)`` after each epoch. Returning True stops the fit.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
    graph_ : sparse matrix of shape (n_rows, n_rows)
        The symmetric weights of the edges, from 0 to 1: scanpy's "connectivities".
    n_iter_ : int
    target_metric_ : str or None
        How y was read, if it was.

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> RereUMAP(3).fit_transform(load_iris(return_X_y=True)[0]).shape
    (150, 3)
    """

    _: KW_ONLY
    n_neighbors: int = 15
    min_dist: float = 0.1
    spread: float = 1.0
    n_epochs: int | None = None
    learning_rate: float = 1.0
    negative_sample_rate: float = 5
    repulsion_strength: float = 1.0
    set_op_mix_ratio: float = 1.0
    target_weight: float = 0.5
    target_metric: str = "auto"

    graph_ = Fitted[Matrix]("it laid out only a sample, or was saved without it")
    target_metric_ = Fitted[str | None]()

    _title: ClassVar[str] = "UMAP"
    _most_components: ClassVar[int] = 1024

    def _start_size(self) -> float:
        return START_SIZE * self.spread

    @property
    def _push(self) -> float:
        return PUSH_PER_SAMPLE * self.negative_sample_rate * self.repulsion_strength

    @property
    def _curve(self) -> tuple[float, float]:
        a, b = fit_curve(self.min_dist / self.spread)
        return a / self.spread ** (2 * b), b

    def _first_forces(self) -> Forces:
        (a, b), softening = self._curve, (SOFT_CORE * self.spread) ** 2

        def pressure(edges: Lengths, pairs: Lengths, share: float) -> Floats:
            # Force times length, with p = a d^2b: an edge has p / (1 + p), a pair about 1 / (1 + p)
            pull = edges.mean(lambda squares: 1 - 1 / (1 + a * squares**b))
            push = pairs.mean(lambda squares: 1 / (1 + a * squares**b) / (1 + softening / squares))
            return self._push * share * push - pull

        radii = self.spread * np.array([LEAST_RADIUS, ROUND_RADIUS, RADIUS_PER_HOP])
        return Forces(pressure, *radii)

    def _read_targets(self, y: Data, n_rows: int) -> list[Target]:
        metric = check_choice("target_metric", self.target_metric, TARGET_METRICS)
        weight = check_number("target_weight", self.target_weight, 0, 1)
        return [] if y is None or weight == 0 else read_targets(y, n_rows, metric)

    def _neighbours_wanted(self) -> int:
        spread = check_number("spread", self.spread, 0.01, 100)
        check_number("min_dist", self.min_dist, 0, spread)
        check_number("learning_rate", self.learning_rate, 0, 100, above=True)
        check_number("negative_sample_rate", self.negative_sample_rate, 0, 1e4)
        check_number("repulsion_strength", self.repulsion_strength, 0, 1e4)
        check_number("set_op_mix_ratio", self.set_op_mix_ratio, 0, 1)
        if self.n_epochs is not None:
            check_integer("n_epochs", self.n_epochs, 0)
        return check_integer("n_neighbors", self.n_neighbors)

    def _edges(self, neighbours: Neighbours, targets: list[Target], threads: int) -> Edges:
        n_points, k = neighbours.rows.shape
        # scanpy and umap-learn count a row among its own neighbours, so their graphs are one short.
        if not (k == self.n_neighbors - 1 < n_points - 1):
            shrunk("n_neighbors", self.n_neighbors, k, neighbours)
        weights = fuzzy_weights(neighbours.distances, math.log2(k + 1), threads)
        if targets:
            weights = supervised(weights, neighbours.rows, targets, self.target_weight)
        mix = self.set_op_mix_ratio
        return Edges(neighbours.rows, weights, mix, 1 - 2 * mix, threads)

    def _lay_out(
        self, edges: Edges, start: Singles, rng: np.random.Generator, threads: int
    ) -> Layout:
        n, spread = len(start), self.spread
        fitted = {"group_radius": GROUP_SIZE * spread, "edges": edges.graph}
        if n == 1:
            return Layout(iter(()), 0, lambda: fitted)
        epochs = Epochs(edges, start, *self._curve, SOFT_CORE * spread, rng, threads)
        # The more rows, the more levels have refined the start, and the less is left to do.
        default = int(np.clip(12_000 / n**0.4, 50, 500))
        n_epochs = default if self.n_epochs is None else self.n_epochs
        first_step = min(FIRST_STEP / math.sqrt(n_epochs or 1), LONGEST_STEP)
        first_step *= spread * self.learning_rate
        # A weak push at first lets the pieces of a group pass other groups and join. In a start
        # from the graph, smoothing has joined them already.
        n_gathering = 0 if self._starts_from_graph else GATHERING_SHARE * n_epochs

        def steps() -> Iterator[Singles]:
            for epoch in range(n_epochs):
                step = first_step * (1 - epoch / n_epochs) ** 2
                epochs.run(step, self._push * (GATHERING_PUSH if epoch < n_gathering else 1))
                yield epochs.positions

        return Layout(steps(), n_epochs, lambda: fitted)


@lru_cache
def fit_curve(min_dist: float) -> tuple[float, float]:
    """The a and b with which 1 / (1 + a d^2b) is 1 up to `min_dist`, then falls like exp(-d)."""
    distances = np.linspace(0, 3, 300)[1:]
    target = np.exp(np.minimum(min_dist - distances, 0))
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), distances, target)[0]
    return float(a), float(b)
