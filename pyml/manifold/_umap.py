"""Uniform manifold approximation and projection."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import lru_cache
from typing import ClassVar

import numpy as np
from scipy.optimize import curve_fit

from pyml._base import with_parameters
from pyml._core.arrays import Singles
from pyml._data import check_integer, check_number
from pyml._neighbors import Neighbours
from pyml.manifold._bandwidths import fuzzy_weights
from pyml.manifold._edges import Edges
from pyml.manifold._epochs import Epochs
from pyml.manifold._map import Layout, NeighborMap, shrunk

# Lengths, in units of the spread.
START_SIZE, FIRST_STEP, SOFT_CORE, GROUP_SIZE = 5.0, 0.3, 0.1, 0.2
FEWEST_EPOCHS = 150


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
        The default is 500 up to 5,000 rows, 300 up to 20,000, and 150 beyond.
    learning_rate : float, default 1
    negative_sample_rate, repulsion_strength : float, default 5 and 1
        Their product is the push of random points for each unit of pull. Neither changes the time.
    set_op_mix_ratio : float, default 1
        1 joins rows if either lists the other; 0, only if both do.
    metric : {"euclidean", "cosine", "manhattan"}, default "euclidean"
    init : "pca", "random" or array of shape (n_rows, n_components), default "pca"
    callback : callable, optional
        Called as ``callback(epoch, embedding)`` after each epoch. Returning True stops the fit.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
    n_iter_ : int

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

    _title: ClassVar[str] = "UMAP"
    _most_components: ClassVar[int] = 1024

    def _start_size(self) -> float:
        return START_SIZE * self.spread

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

    def _lay_out(
        self, neighbours: Neighbours, start: Singles, rng: np.random.Generator, threads: int
    ) -> Layout:
        n, spread, mix = len(start), self.spread, self.set_op_mix_ratio
        fitted = {"group_radius": GROUP_SIZE * spread}
        if n == 1:
            return Layout(iter(()), 0, lambda: fitted)
        k = shrunk("n_neighbors", self.n_neighbors, n - 1, n)
        weights = fuzzy_weights(neighbours.distances, math.log2(k + 1), threads)
        edges = Edges(neighbours.rows, weights, mix, 1 - 2 * mix, threads)
        a, b = fit_curve(self.min_dist / spread)
        epochs = Epochs(edges, start, a / spread ** (2 * b), b, SOFT_CORE * spread, rng, threads)
        default = 500 if n <= 5000 else 300 if n <= 20_000 else FEWEST_EPOCHS
        n_epochs = default if self.n_epochs is None else self.n_epochs

        def steps() -> Iterator[Singles]:
            for epoch in range(n_epochs):
                step = FIRST_STEP * spread * self.learning_rate * (1 - epoch / n_epochs)
                # A weak push at first lets the pieces of a group pass other groups and join.
                share = 0.2 if epoch < (n_epochs - FEWEST_EPOCHS) // 3 else 1
                epochs.run(step, share * self.negative_sample_rate * self.repulsion_strength)
                yield epochs.positions

        return Layout(steps(), n_epochs, lambda: fitted)


@lru_cache
def fit_curve(min_dist: float) -> tuple[float, float]:
    """The a and b with which 1 / (1 + a d^2b) is 1 up to `min_dist`, then falls like exp(-d)."""
    distances = np.linspace(0, 3, 300)[1:]
    target = np.exp(np.minimum(min_dist - distances, 0))
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), distances, target)[0]
    return float(a), float(b)
