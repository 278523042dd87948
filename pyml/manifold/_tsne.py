"""t-distributed stochastic neighbour embedding."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Singles
from pyml._data import check_choice, check_integer, check_number
from pyml._neighbors import Neighbours
from pyml._state import Fitted
from pyml.manifold._bandwidths import gaussian_weights
from pyml.manifold._barnes_hut import BarnesHut
from pyml.manifold._descent import Descent
from pyml.manifold._edges import Edges
from pyml.manifold._grid import GridRepulsion
from pyml.manifold._map import Layout, NeighborMap, shrunk

METHODS = ("auto", "exact", "barnes_hut", "grid")
MOST_EXACT_POINTS, FEWEST_GRID_POINTS = 1200, 5000
START_SIZE = 1e-4


@with_parameters
class RereTSNE(NeighborMap):
    """t-SNE: a map that keeps each row's nearest neighbours (van der Maaten and Hinton, 2008).

    Each row is attracted by its ``3 * perplexity`` nearest neighbours and repelled by all rows. A
    step costs O(n) with the grid, O(n log n) with Barnes-Hut, and O(n^2) if exact. Copies of a row
    count once. The model keeps its training rows, for `transform`.

    Parameters
    ----------
    n_components : {1, 2, 3}, default 2
    perplexity : float, default 30
        About how many neighbours count.
    early_exaggeration : float, default 12
        Multiplies the attraction during the first `exaggeration_iter` steps.
    exaggeration_iter : int, default 100
    max_iter : int, default 500
        All steps, the exaggerated ones included.
    learning_rate : float or "auto", default "auto"
        "auto" is a quarter of the number of rows, divided by the exaggeration of the moment.
    method : {"auto", "exact", "barnes_hut", "grid"}, default "auto"
        How the repulsion is summed. "grid" is for two components.
    angle : float, default 0.6
        Barnes-Hut merges points whose box has a diagonal under this share of its distance.
    metric : {"euclidean", "cosine", "manhattan"}, default "euclidean"
    init : "pca", "random" or array of shape (n_rows, n_components), default "pca"
    callback : callable, optional
        Called as ``callback(step, embedding)`` after each step. Returning True stops the fit.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
    kl_divergence_ : float
    n_iter_ : int
    method_ : str

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> RereTSNE().fit_transform(load_iris(return_X_y=True)[0]).shape
    (150, 2)
    """

    _: KW_ONLY
    perplexity: float = 30.0
    early_exaggeration: float = 12.0
    exaggeration_iter: int = 100
    max_iter: int = 500
    learning_rate: float | str = "auto"
    method: str = "auto"
    angle: float = 0.6

    kl_divergence_ = Fitted[float]()
    method_ = Fitted[str]()

    _title: ClassVar[str] = "t-SNE"
    _most_components: ClassVar[int] = 3

    def _start_size(self) -> float:
        return START_SIZE

    def _neighbours_wanted(self) -> int:
        check_number("early_exaggeration", self.early_exaggeration, 1, 1e4)
        check_integer("exaggeration_iter", self.exaggeration_iter, 0)
        check_integer("max_iter", self.max_iter, 0)
        check_number("angle", self.angle, 0, 1)
        if self.learning_rate != "auto":
            check_number('learning_rate, unless "auto",', self.learning_rate, 0, 1e9, above=True)
        if check_choice("method", self.method, METHODS) == "grid" and self.n_components != 2:
            raise ValueError('method="grid" needs n_components=2.')
        if self.method.lower() == "exact" and self.angle != RereTSNE.angle:
            raise ValueError('angle has no effect with method="exact".')
        return math.ceil(3 * check_number("perplexity", self.perplexity, 1, 1e8))

    def _lay_out(
        self, neighbours: Neighbours, start: Singles, rng: np.random.Generator, threads: int
    ) -> Layout:
        n, method = len(start), self._method_for(len(start))
        fitted = {"method": method, "group_radius": 1.0}
        if n == 1:
            return Layout(iter(()), 0, lambda: fitted | {"kl_divergence": 0.0})
        perplexity = shrunk("perplexity", self.perplexity, max(1, (n - 1) / 3), n)
        weights = gaussian_weights(neighbours.distances, perplexity, threads)
        edges = Edges(neighbours.rows, weights, 1, 0, threads)
        descent = Descent(edges, start, threads)
        tree = BarnesHut(n, self.n_components, 0 if method == "exact" else self.angle, threads)
        # A node of the grid costs about an eighth of what a point costs the tree.
        most_nodes = math.sqrt(8 * n) + (0 if self.method.lower() == "auto" else 2000)
        repulsion = GridRepulsion(most_nodes, tree, threads) if method == "grid" else tree

        def steps() -> Iterator[Singles]:
            for step in range(self.max_iter):
                factor = self.early_exaggeration if step < self.exaggeration_iter else 1.0
                rate = n / 4 / factor if self.learning_rate == "auto" else float(self.learning_rate)
                descent.step(factor, repulsion.repel(descent.positions, descent.repulsion), rate)
                if step + 1 == min(self.exaggeration_iter, self.max_iter):
                    _enlarge(descent.positions, 1.0)
                elif step < self.exaggeration_iter and step % 10 == 9:
                    _enlarge(descent.positions, START_SIZE)
                yield descent.positions

        def attributes() -> dict[str, Any]:
            closeness = max(repulsion.repel(descent.positions, descent.repulsion), 1e-20)
            mean = edges.log_ratios(descent.positions, threads) / (2 * n)
            return fitted | {"kl_divergence": max(0.0, mean + math.log(closeness / (2 * n)))}

        return Layout(steps(), self.max_iter, attributes)

    def _method_for(self, n_points: int) -> str:
        if self.method.lower() != "auto":
            return self.method.lower()
        if n_points <= MOST_EXACT_POINTS:
            return "exact"
        return "grid" if self.n_components == 2 and n_points >= FEWEST_GRID_POINTS else "barnes_hut"


def _enlarge(positions: Singles, least: float) -> None:
    """Exaggeration shrinks a map without groups toward one point, where its shape would be lost."""
    if np.ptp(positions[:, 0]) < least and np.ptp(positions[:, 1]) < least:
        positions -= positions.mean(axis=0, dtype=np.float64)
        positions *= least / max(float(np.ptp(positions)), 1e-30)
