"""What t-SNE and UMAP share: the graph, the start, the loop's reports, and new rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Singles
from pyml._data import check_choice, check_features, check_integer, check_random_state
from pyml._neighbors import METRICS, NeighborGraph, NeighborIndex, Neighbours
from pyml._neighbors.graph import DEFAULT_RECALL, search_graph
from pyml._progress import progress
from pyml.manifold._bandwidths import gaussian_weights
from pyml.manifold._placement import place
from pyml.manifold._start import principal_start

PLACING_NEIGHBOURS, PLACING_PERPLEXITY = 15, 6.0
LARGEST_START, JITTER = 1e4, 1e-3


@dataclass(frozen=True)
class Layout:
    """A run of an optimiser. Each of its `steps` yields the positions, padded to an even width."""

    steps: Iterator[Singles]
    n_steps: int
    attributes: Callable[[], dict[str, Any]]  # fitted ones, once the steps end


@with_parameters
class NeighborMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, ABC):
    """Lays out the distinct rows so that neighbours stay together. Copies share one point."""

    n_components: int = 2
    _: KW_ONLY
    metric: str = "euclidean"
    init: Any = "pca"
    callback: Callable[[int, Floats], bool | None] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    embedding_: Floats = field(init=False)
    n_iter_: int = field(init=False)
    _index_: NeighborIndex = field(init=False)
    _points_: Floats = field(init=False)  # of the rows of the index
    _scale_: float = field(init=False)  # within it, neighbours count as one group

    _title: ClassVar[str]
    _most_components: ClassVar[int]

    @abstractmethod
    def _start_size(self) -> float:
        """About how far from the centre points begin."""

    @abstractmethod
    def _neighbours_wanted(self) -> int:
        """Checks the other parameters too, so that no search runs in vain."""

    @abstractmethod
    def _lay_out(
        self, neighbours: Neighbours, start: Singles, rng: np.random.Generator, threads: int
    ) -> Layout:
        """There may be fewer neighbours than wanted, and just one point."""

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def fit(self, X: Data, y: Data = None) -> Self:
        """Map the rows of X, or those of a `neighbor_graph` under its own metric."""
        n_axes = check_integer("n_components", self.n_components, 1, self._most_components)
        k, rng = self._neighbours_wanted(), check_random_state(self.random_state)
        if not (self.callback is None or callable(self.callback)):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}.")
        is_graph = isinstance(X, NeighborGraph)
        rows, names = (X.places, X.feature_names) if is_graph else check_features(X)
        given = self._check_init((rows.shape[0], n_axes))
        with self._computing(names) as threads:
            if not is_graph:
                X = search_graph(rows, names, k, self.metric, DEFAULT_RECALL, threads)
            neighbours = self._neighbours_in(X, k)
            start = self._start(X, given, n_axes, rng, threads)
            layout = self._lay_out(neighbours, start, rng, threads)
            points, n_iter = self._follow(layout, start, X, n_axes)
            self._set_fitted(
                X.n_features,
                names,
                embedding_=points[X.places],
                n_iter_=n_iter,
                _index_=X.index,
                _points_=points,
                **layout.attributes(),
            )
        return self

    def fit_transform(self, X: Data, y: Data = None, **_: Any) -> Floats:
        """Fit, and return a copy of `embedding_`."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Data) -> Floats:
        """Place each row among its nearest training rows. A training row gets its own position."""
        matrix, names = self._check_new_features(X)
        k = min(PLACING_NEIGHBOURS, len(self._index_))
        with self._computing(names) as threads:
            rows, gaps = self._index_.search(matrix, k, threads)
            weights = gaussian_weights(gaps, min(PLACING_PERPLEXITY, (k + 1) / 2), threads)
            positions = place(self._points_, rows, weights, self._scale_, threads)
        is_known = gaps[:, 0] == 0
        positions[is_known] = self._points_[rows[is_known, 0]]
        return positions

    def _check_init(self, shape: tuple[int, int]) -> Floats | None:
        if isinstance(self.init, str):
            check_choice("init (unless an array)", self.init, ("pca", "random"))
            return None
        given = np.asarray(self.init, np.float64)
        if given.shape != shape or not (np.abs(given) <= LARGEST_START).all():
            raise ValueError(
                f"init must have shape {shape}, and hold numbers of at most {LARGEST_START:g}."
            )
        return given

    def _start(
        self,
        graph: NeighborGraph,
        given: Floats | None,
        n_axes: int,
        rng: np.random.Generator,
        threads: int,
    ) -> Singles:
        start = np.zeros((len(graph.index), n_axes + n_axes % 2), np.float32)
        noise = self._start_size() * rng.standard_normal((len(start), n_axes), np.float32)
        if given is not None:
            start[graph.places, :n_axes] = given
        elif self.init.lower() == "pca":
            scores = principal_start(graph.index.rows, n_axes, threads)
            start[:, :n_axes] = self._start_size() * scores
        else:
            start[:, :n_axes] = noise
        start[:, :n_axes] += (
            JITTER * noise
        )  # or points that share a spot or a line would stay there
        return start

    def _neighbours_in(self, graph: NeighborGraph, k: int) -> Neighbours:
        metric = check_choice("metric", self.metric, METRICS)
        if metric not in (graph.metric, "euclidean"):
            raise ValueError(f"metric is {metric!r}, but that of the graph is {graph.metric!r}.")
        rows, gaps = graph.distinct
        if rows.shape[1] < min(k, len(rows) - 1):
            raise ValueError(
                f"This {self._title} needs a graph with n_neighbors={k} or more, "
                f"not {graph.n_neighbors}."
            )
        return Neighbours(np.ascontiguousarray(rows[:, :k]), np.ascontiguousarray(gaps[:, :k]))

    def _follow(
        self, layout: Layout, positions: Singles, graph: NeighborGraph, n_axes: int
    ) -> tuple[Floats, int]:
        n_done = 0
        with progress(self.verbose, self._title, layout.n_steps) as report:
            for n_done, positions in enumerate(layout.steps, 1):
                report(n_done)
                if self.callback is not None and self.callback(
                    n_done, positions[graph.places, :n_axes].astype(np.float64)
                ):
                    break
        if not np.isfinite(positions).all():
            raise ValueError(f"The {self._title} diverged; lower its learning_rate.")
        return positions[:, :n_axes].astype(np.float64), n_done


def shrunk(name: str, value: float, most: float, n_points: int) -> float:
    """A setting that too few rows cannot support is lowered, with a warning."""
    if value > most:
        message = f"{name}={value:g} is too large for {n_points} distinct rows; using {most:.3g}."
        warnings.warn(message, stacklevel=4)
    return min(value, most)
