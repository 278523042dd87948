"""What t-SNE and UMAP share: the graph, the start, the loop's reports, and new rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Matrix, Singles
from pyml._data import Columns, check_choice, check_features, check_integer, check_random_state
from pyml._neighbors import NeighborGraph, NeighborIndex, Neighbours
from pyml._neighbors.graph import DEFAULT_RECALL, search_graph
from pyml._progress import progress
from pyml._source import Block, Source, in_memory
from pyml._state import Fitted, Snapshot
from pyml.manifold._adjacency import Adjacency
from pyml.manifold._bandwidths import gaussian_weights
from pyml.manifold._edges import Edges
from pyml.manifold._placement import place
from pyml.manifold._start import Forces, graph_start, principal_start
from pyml.manifold._state import MapState
from pyml.manifold._supervision import Target, describe

GRAPH_STARTS = ("graph", "spectral")
STARTS = (*GRAPH_STARTS, "pca", "random")
START_NEIGHBOURS = 15  # enough to hold a curve together, and few enough to stay on it
LANDMARKS = 128  # columns of a matrix of distances that serve as coordinates
PLACING_NEIGHBOURS, PLACING_PERPLEXITY = 15, 6.0
LARGEST_START, JITTER = 1e4, 1e-3
SAMPLE_SIZE = 50_000  # on blocks: enough for the groups of a picture, laid out in seconds


@dataclass(frozen=True)
class Layout:
    """A run of an optimiser. Each of its `steps` yields the positions, padded to an even width."""

    steps: Iterator[Singles]
    n_steps: int
    attributes: Callable[[], dict[str, Any]]  # fields of the state, once the steps end


@with_parameters
class NeighborMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, ABC):
    """Lays out the distinct rows so that neighbours stay together. Copies share one point."""

    n_components: int = 2
    _: KW_ONLY
    metric: str = "euclidean"
    init: Any = "graph"
    callback: Callable[[int, Floats], bool | None] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    _state = Snapshot(MapState)
    embedding_ = Fitted[Floats]()
    n_iter_ = Fitted[int]()

    _title: ClassVar[str]
    _most_components: ClassVar[int]

    @abstractmethod
    def _start_size(self) -> float:
        """About how far from the centre points begin, unless the graph gives the start."""

    @abstractmethod
    def _first_forces(self) -> Forces:
        """The forces of the first step, which size a start from the graph."""

    @abstractmethod
    def _neighbours_wanted(self) -> int:
        """Checks the other parameters too, so that no search runs in vain."""

    @abstractmethod
    def _edges(self, neighbours: Neighbours, targets: list[Target], threads: int) -> Edges:
        """There may be fewer neighbours than wanted."""

    @abstractmethod
    def _lay_out(
        self, edges: Edges, start: Singles, rng: np.random.Generator, threads: int
    ) -> Layout:
        """There may be just one point."""

    def _start_graph(self, edges: Edges, nearest: Neighbours, threads: int) -> Adjacency:
        """The graph that gives the start its shape."""
        return edges.graph

    def _read_targets(self, y: Data, n_rows: int) -> list[Target]:
        """What y says of the rows, if this kind of map heeds it."""
        return []

    def _amend_tags(self, tags: Tags) -> None:
        is_precomputed = str(self.metric).lower() == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed

    @property
    def _starts_from_graph(self) -> bool:
        return isinstance(self.init, str) and self.init.lower() in GRAPH_STARTS

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def fit(self, X: Data, y: Data = None) -> Self:
        """Map the rows of X, or those of a `neighbor_graph` under its own metric.

        UMAP lets y guide the map. t-SNE takes it only to fit into a pipeline.
        """
        if isinstance(X, NeighborGraph):
            self._state = self._map(X, X.columns, self._read_targets(y, len(X.places)))
        else:
            self._fit(in_memory(X, y, None, self.n_jobs), sample_size=None)
        return self

    def fit_transform(self, X: Data, y: Data = None) -> Floats:  # type: ignore[override]
        """Fit, and return a copy of `embedding_`."""
        return self.fit(X, y).embedding_.copy()

    def transform(self, X: Data) -> Floats:
        """Place each row among its nearest training rows. A training row gets its own position."""
        state = self._state
        matrix = self._encode(X, state)
        with self._computing(state.columns.names) as threads:
            return _place_rows(Block(0, matrix, None, None, threads), state)

    def _fit(self, source: Source, sample_size: int | None = SAMPLE_SIZE) -> None:
        """Lay out a sample, and place the other rows block by block."""
        source = source.numeric()
        rows, columns = source.gather(), Columns(source.n_columns, source.names)
        if rows.weights is not None:
            raise ValueError(f"{type(self).__name__} takes no sample_weight.")
        sample = np.arange(rows.n_rows)
        if sample_size is not None and check_integer("sample_size", sample_size) < rows.n_rows:
            if not isinstance(self.init, str):
                raise ValueError("Where only a sample is laid out, init must be a name.")
            if str(self.metric).lower() == "precomputed":
                raise ValueError("Precomputed distances cannot be sampled; raise sample_size.")
            rng = check_random_state(self.random_state)
            sample = np.sort(rng.choice(rows.n_rows, sample_size, replace=False))
        targets = [target.take(sample) for target in self._read_targets(rows.y, rows.n_rows)]
        state = self._map(check_features(rows.take(sample))[0], columns, targets)
        if len(sample) < rows.n_rows:
            with self._computing(columns.names):
                embedding = np.array(rows.blocks.map(_place_rows, shared=state).concatenate())
            embedding[sample] = state.embedding
            state = replace(state, embedding=embedding, edges=None, places=None)
        self._state = state

    def _map(self, X: Matrix, columns: Columns, targets: list[Target]) -> MapState:
        """X is a checked matrix, or its `NeighborGraph`."""
        n_axes = check_integer("n_components", self.n_components, 1, self._most_components)
        k, rng = self._neighbours_wanted(), check_random_state(self.random_state)
        if not (self.callback is None or callable(self.callback)):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}.")
        is_graph = isinstance(X, NeighborGraph)
        given = self._check_init((len(X.places) if is_graph else X.shape[0], n_axes))
        with self._computing(columns.names) as threads:
            graph = (
                X if is_graph else search_graph(X, columns, k, self.metric, DEFAULT_RECALL, threads)
            )
            neighbours, n_points = self._neighbours_in(graph, k), len(graph.index)
            of_points = [target.of_points(graph.places, n_points) for target in targets]
            edges = self._edges(neighbours, of_points, threads)
            start = np.zeros((n_points, n_axes + n_axes % 2), np.float32)
            if given is None:
                coordinates = _coordinates(graph, X, rng)
                start[:, :n_axes] = self._start(edges, neighbours, coordinates, rng, threads)
            else:
                start[graph.places, :n_axes] = given
            # Without this, points that share a spot or a line would stay there.
            start[:, :n_axes] += JITTER * self._start_size() * rng.normal(size=(n_points, n_axes))
            layout = self._lay_out(edges, start, rng, threads)
            points, n_iter = self._follow(layout, start, graph, n_axes)
            state = MapState(
                columns,
                embedding=points[graph.places],
                n_iter=n_iter,
                index=graph.index,
                points=points,
                **layout.attributes(),
            )
        return replace(
            state,
            places=None if state.edges is None else graph.places,
            target_metric=describe(targets),
        )

    def _check_init(self, shape: tuple[int, int]) -> Floats | None:
        if isinstance(self.init, str):
            check_choice("init (unless an array)", self.init, STARTS)
            return None
        given = np.asarray(self.init, np.float64)
        if given.shape != shape or not (np.abs(given) <= LARGEST_START).all():
            raise ValueError(
                f"init must have shape {shape}, and hold numbers of at most {LARGEST_START:g}."
            )
        return given

    def _start(
        self,
        edges: Edges,
        neighbours: Neighbours,
        coordinates: Matrix | None,
        rng: np.random.Generator,
        threads: int,
    ) -> Floats:
        init, n_axes = self.init.lower(), self.n_components
        if init == "random":
            return self._start_size() * rng.normal(size=(edges.n_points, n_axes))
        if init == "pca":
            if coordinates is None:
                raise ValueError('init="pca" needs the rows, or all distances between them.')
            return self._start_size() * principal_start(coordinates, n_axes, threads)
        nearest, radii = neighbours.first(START_NEIGHBOURS), None
        if init == "graph":
            radii = nearest.distances.max(axis=1, where=nearest.distances < np.inf, initial=0)
        graph, forces = self._start_graph(edges, nearest, threads), self._first_forces()
        return graph_start(graph, radii, coordinates, n_axes, forces, rng, threads)

    def _neighbours_in(self, graph: NeighborGraph, k: int) -> Neighbours:
        graph.require_metric(self.metric)
        rows, distances = graph.distinct
        if len(rows) == 1:  # a lone point has one padded neighbour
            rows, distances = np.zeros((1, 1), np.int32), np.full((1, 1), np.inf, np.float32)
        if graph.metric != "precomputed" and rows.shape[1] < min(k, len(rows) - 1):
            raise ValueError(
                f"This {self._title} needs a graph with n_neighbors={k} or more, "
                f"not {graph.n_neighbors}."
            )
        rows, distances = Neighbours(rows, distances).first(k)
        own = np.arange(len(rows), dtype=np.int32)[:, None]  # as `Edges` wants its padding
        return Neighbours(np.where(np.isinf(distances), own, rows), distances)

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


def _coordinates(graph: NeighborGraph, X: Matrix, rng: np.random.Generator) -> Matrix | None:
    """The distinct rows. Failing those, their distances to some landmarks, if all are known."""
    if isinstance(graph.index, NeighborIndex):
        return graph.index.rows
    if X is graph or sparse.issparse(X):
        return None
    to_landmarks = X[:, rng.permutation(len(X))[:LANDMARKS]]
    return to_landmarks if np.isfinite(to_landmarks).all() else None


def _place_rows(block: Block, state: MapState) -> Floats:
    if state.index is None or state.points is None:
        raise ValueError("This map was saved with include_data=False, so it cannot place rows.")
    k = min(PLACING_NEIGHBOURS, len(state.index))
    rows, distances = state.index.search(block.X, k, block.threads)
    weights = gaussian_weights(distances, min(PLACING_PERPLEXITY, (k + 1) / 2), block.threads)
    positions = place(state.points, rows, weights, state.group_radius, block.threads)
    is_known = distances[:, 0] == 0
    positions[is_known] = state.points[rows[is_known, 0]]
    return positions


def shrunk(name: str, value: float, most: float, neighbours: Neighbours) -> float:
    """A setting that too few rows or neighbours cannot support is lowered, with a warning."""
    n_points, width = neighbours.rows.shape
    if value > most and n_points > 1:
        limit = f"{n_points} distinct rows" if width == n_points - 1 else f"{width} neighbours"
        message = f"{name}={value:g} is too large for {limit}; using {most:.3g}."
        warnings.warn(message, stacklevel=6)
    return min(value, most)
