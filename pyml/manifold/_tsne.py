"""t-distributed stochastic neighbour embedding."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Floats, Singles
from pyml._data import check_choice, check_integer, check_number
from pyml._neighbors import Neighbours
from pyml._state import Fitted
from pyml.manifold._adjacency import Adjacency
from pyml.manifold._bandwidths import fuzzy_weights, gaussian_weights
from pyml.manifold._barnes_hut import BarnesHut
from pyml.manifold._descent import Descent
from pyml.manifold._edges import Edges
from pyml.manifold._grid import GridRepulsion
from pyml.manifold._map import Layout, NeighborMap, shrunk
from pyml.manifold._start import Forces, Lengths, room_needed
from pyml.manifold._supervision import Target

METHODS = ("auto", "exact", "barnes_hut", "grid")
MOST_EXACT_POINTS, FEWEST_GRID_POINTS = 1200, 5000
START_SIZE = 1e-4
LEAST_RADIUS, RADIUS_PER_HOP = 0.01, 2.0  # a curve settles at up to 2 a hop
# A start from the graph has gathered its groups, and a strong pull would coil its curves again.
EXAGGERATION, GENTLE_EXAGGERATION = 12.0, 4.0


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
    early_exaggeration : float or "auto", default "auto"
        Multiplies the attraction during the first `exaggeration_iter` steps. "auto" is 4 after a
        start from the graph, and 12 after any other.
    exaggeration_iter : int, default 100
    max_iter : int, default 500
        All steps, the exaggerated ones included.
    learning_rate : float or "auto", default "auto"
        "auto" is a quarter of the number of rows, divided by the exaggeration of the moment.
    method : {"auto", "exact", "barnes_hut", "grid"}, default "auto"
        How the repulsion is summed. "grid" is for two components.
    angle : float, default 0.6
        Barnes-Hut merges points whose box has a diagonal under this share of its distance.
    metric : str, default "euclidean"
        Or "cosine", "correlation", "manhattan", or "precomputed": X then holds distances to the
        training rows, all in a dense matrix or the nearest in a sparse one.
    init : str or array of shape (n_rows, n_components), default "graph"
        "graph" unrolls the graph of neighbours, and "spectral" takes its Laplacian eigenmap.
        "pca" and "random" know nothing of the graph, and may tear curves and groups.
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
    early_exaggeration: float | str = "auto"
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

    @property
    def _exaggeration(self) -> float:
        if self.early_exaggeration == "auto":
            return GENTLE_EXAGGERATION if self._starts_from_graph else EXAGGERATION
        return float(self.early_exaggeration)

    def _start_graph(self, edges: Edges, nearest: Neighbours, threads: int) -> Adjacency:
        """The far ones of t-SNE's many neighbours would bridge the turns of a helix."""
        weights = fuzzy_weights(nearest.distances, math.log2(nearest.rows.shape[1] + 1), threads)
        return Edges(nearest.rows, weights, 1, -1, threads).graph

    def _first_forces(self) -> Forces:
        return _forces(self._exaggeration if self.exaggeration_iter else 1.0)

    def _neighbours_wanted(self) -> int:
        if self.early_exaggeration != "auto":
            check_number('early_exaggeration, unless "auto",', self.early_exaggeration, 1, 1e4)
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

    def _edges(self, neighbours: Neighbours, targets: list[Target], threads: int) -> Edges:
        n_points, width = neighbours.rows.shape
        most = max(1, min(width, (n_points - 1) / 3))
        perplexity = shrunk("perplexity", self.perplexity, most, neighbours)
        weights = gaussian_weights(neighbours.distances, perplexity, threads)
        return Edges(neighbours.rows, weights, 1, 0, threads)

    def _lay_out(
        self, edges: Edges, start: Singles, rng: np.random.Generator, threads: int
    ) -> Layout:
        n, method = len(start), self._method_for(len(start))
        fitted = {"method": method, "group_radius": 1.0}
        if n == 1:
            return Layout(iter(()), 0, lambda: fitted | {"kl_divergence": 0.0})
        descent = Descent(edges, start, threads)
        tree = BarnesHut(n, self.n_components, 0 if method == "exact" else self.angle, threads)
        # A node of the grid costs about an eighth of what a point costs the tree.
        most_nodes = math.sqrt(8 * n) + (0 if self.method.lower() == "auto" else 2000)
        repulsion = GridRepulsion(most_nodes, tree, threads) if method == "grid" else tree

        def steps() -> Iterator[Singles]:
            for step in range(self.max_iter):
                factor = self._exaggeration if step < self.exaggeration_iter else 1.0
                rate = n / 4 / factor if self.learning_rate == "auto" else float(self.learning_rate)
                descent.step(factor, repulsion.repel(descent.positions, descent.repulsion), rate)
                if step + 1 == min(self.exaggeration_iter, self.max_iter):
                    _enlarge(descent.positions, 1.0)
                    # A curve that had to find this room by itself would buckle and tear.
                    descent.positions[:] *= room_needed(
                        edges.graph, descent.positions, _forces(1.0), rng
                    )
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


def _forces(exaggeration: float) -> Forces:
    def pressure(edges: Lengths, pairs: Lengths, _: float) -> Floats:
        # Force times length, with q = 1 / (1 + d^2): an edge has q d^2, a pair q^2 d^2 / mean(q)
        pull = edges.mean(lambda squares: squares / (1 + squares))
        push = pairs.mean(lambda squares: squares / (1 + squares) ** 2)
        return push / pairs.mean(lambda squares: 1 / (1 + squares)) - exaggeration * pull

    return Forces(pressure, LEAST_RADIUS, 0.0, RADIUS_PER_HOP)


def _enlarge(positions: Singles, least: float) -> None:
    """Exaggeration shrinks a map without groups toward one point, where its shape would be lost."""
    if np.ptp(positions[:, 0]) < least and np.ptp(positions[:, 1]) < least:
        positions -= positions.mean(axis=0, dtype=np.float64)
        positions *= least / max(float(np.ptp(positions)), 1e-30)
