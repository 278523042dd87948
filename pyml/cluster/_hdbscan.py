"""HDBSCAN: clusters of any shape and density, with noise between them."""

import warnings
from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Codes, Data, Floats, Matrix
from pyml._data import (
    Columns,
    check_choice,
    check_features,
    check_flag,
    check_integer,
    check_number,
)
from pyml._neighbors import METRICS, NeighborGraph, search_graph
from pyml._neighbors.build import WIDE_COLUMNS
from pyml._neighbors.graph import DEFAULT_RECALL
from pyml._progress import progress
from pyml._source import Source, in_memory
from pyml._state import Fitted, Snapshot
from pyml.cluster._density.distances import span_distances
from pyml.cluster._density.hierarchy import ClusterHierarchy, HDBSCANResult
from pyml.cluster._density.nodes import condensed
from pyml.cluster._density.selection import Selection, choose_clusters
from pyml.cluster._density.spanning import (
    SpanningTree,
    neighbours_wanted,
    span_exactly,
    span_graph,
)
from pyml.cluster._density.state import HDBSCANState, Membership, membership

FEW_COLUMNS = 16  # beyond these, a k-d tree rules out too few pairs
CHEAP_TERMS = 3e8  # all pairs in all columns, in about a twentieth of a second
WITHOUT_ROWS = "it was saved without include_data=True"


@with_parameters
class HDBSCANClustering(ClusterMixin, Estimator):
    """Finds dense groups of rows, however many there are, and labels the other rows -1.

    The method is HDBSCAN* (Campello, Moulavi and Sander, 2013). Time grows about as n log n in few
    dimensions, and memory as n.

    Parameters
    ----------
    min_cluster_size : int, default 5
        The fewest rows that count as a cluster.
    min_samples : int, optional
        A row's density is judged from the distance that takes in this many *other* rows, as in the
        hdbscan package; scikit-learn's parameter is 1 more. The default is `min_cluster_size`.
    metric : {"euclidean", "manhattan", "cosine", "correlation", "precomputed"}, default "euclidean"
        With "precomputed", X is a square matrix of distances, dense or sparse.
    cluster_selection_method : {"eom", "leaf"}, default "eom"
        Choose the most stable clusters (by "excess of mass"), or the finest.
    cluster_selection_epsilon : float, default 0
        Clusters that part only below this distance stay together.
    allow_single_cluster : bool or "auto", default "auto"
        Under "auto", rows that look like a sample of one hill form one cluster, and rows that fill
        their range evenly are all noise. True also lets all rows compete as one cluster with those
        that they divide into. False always takes the pieces, as the hdbscan package does.
    max_cluster_size : int, optional
        Larger clusters give way to those within them, unless the epsilon holds them together.
    algorithm : {"auto", "tree", "graph"}, default "auto"
        A k-d tree is exact. The neighbour graph is approximate, and faster in many dimensions.
        "auto" takes the tree for up to 16 columns, and for small tables.
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        0 for the largest cluster, and so on; -1 for noise.
    probabilities_ : ndarray of shape (n_rows,)
        Membership strengths, from 0 for noise to 1 at the heart of a cluster.
    outlier_scores_ : ndarray of shape (n_rows,)
        From 0 at a peak of density to 1 far from any (GLOSH).
    n_clusters_ : int
    hierarchy_ : ClusterHierarchy
    min_samples_ : int
    algorithm_ : {"tree", "graph", "precomputed"}
    result_ : HDBSCANResult

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [100], [101], [102], [999]]
    >>> HDBSCANClustering(3, min_samples=2).fit_predict(X).tolist()
    [0, 0, 0, 0, 1, 1, 1, -1]
    """

    min_cluster_size: int = 5
    min_samples: int | None = None
    _: KW_ONLY
    metric: str = "euclidean"
    cluster_selection_method: str = "eom"
    cluster_selection_epsilon: float = 0.0
    allow_single_cluster: bool | str = "auto"
    max_cluster_size: int | None = None
    algorithm: str = "auto"
    n_jobs: int | None = None
    verbose: bool = False

    _state = Snapshot(HDBSCANState)
    labels_ = Fitted[Codes](absent=WITHOUT_ROWS)
    probabilities_ = Fitted[Floats](absent=WITHOUT_ROWS)
    outlier_scores_ = Fitted[Floats](absent=WITHOUT_ROWS)
    n_clusters_ = Fitted[int]()
    hierarchy_ = Fitted[ClusterHierarchy]()
    min_samples_ = Fitted[int]()
    algorithm_ = Fitted[str]()

    @property
    def result_(self) -> HDBSCANResult:
        """The clusters in a table."""
        state = self._state
        return HDBSCANResult(state.cluster_sizes, state.hierarchy)

    def fit(self, X: Data, y: Data = None) -> Self:
        """Cluster the rows of X, or those of a `neighbor_graph` under its own metric."""
        if not isinstance(X, NeighborGraph):
            return self._fit(in_memory(X, None, None, self.n_jobs))
        self._state = self._state_for(X, len(X.places), X.columns)
        return self

    def predict(self, X: Data) -> Codes:
        """The cluster that each row would join, or -1. A training row gets its own label."""
        return self._membership(X).labels

    def membership_strengths(self, X: Data) -> Floats:
        """As `probabilities_`, for the labels that `predict` gives."""
        return self._membership(X).probabilities

    def score_samples(self, X: Data) -> Floats:
        """Minus the outlier score of each row, so the lower, the odder."""
        return -self._membership(X).outlier_scores

    def _membership(self, X: Data) -> Membership:
        state = self._state
        if state.rows is None:
            raise ValueError(f"This model cannot place rows, since {WITHOUT_ROWS}.")
        matrix = self._encode(X, state)
        with self._computing(state.columns.names) as threads:
            homes, exits = state.rows.place(matrix, state.min_samples, threads)
        return membership(state.hierarchy, state.limits, homes, exits)

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"

    def _fit(self, source: Source) -> Self:
        """Density counts every row, so all blocks come to this process."""
        source = source.numeric()
        gathered, columns = source.gather(), Columns(source.n_columns, source.names)
        if gathered.weights is not None:
            raise ValueError("HDBSCANClustering takes no sample_weight.")
        X = check_features(gathered.take(np.arange(gathered.n_rows)))[0]
        self._state = self._state_for(X, gathered.n_rows, columns)
        return self

    def _state_for(self, X: Matrix | NeighborGraph, n_rows: int, columns: Columns) -> HDBSCANState:
        selection = self._selection()
        min_samples = self._min_samples(selection.min_size, n_rows)
        algorithm = self._algorithm(X)
        with (
            self._computing(columns.names) as threads,
            progress(self.verbose, "HDBSCAN", 2) as report,
        ):
            tree = self._span(X, columns, algorithm, min_samples, threads)
            report(1)
            nodes = condensed(tree, selection.min_size)
            labels, limits = choose_clusters(tree, nodes, selection, threads)
            report(2)
            return HDBSCANState.of(columns, tree, nodes, labels, limits, algorithm)

    def _selection(self) -> Selection:
        min_size = check_integer("min_cluster_size", self.min_cluster_size, 2)
        method = check_choice(
            "cluster_selection_method", self.cluster_selection_method, ("eom", "leaf")
        )
        epsilon = check_number("cluster_selection_epsilon", self.cluster_selection_epsilon)
        max_size = 2**31 - 1 if self.max_cluster_size is None else self.max_cluster_size
        max_size = check_integer("max_cluster_size (unless None)", max_size, min_size)
        name, single = "allow_single_cluster", self.allow_single_cluster
        if isinstance(single, str):
            check_choice(f"{name} (unless True or False)", single, ("auto",))
        allows_single = None if isinstance(single, str) else check_flag(name, single)
        return Selection(method, epsilon, min_size, max_size, allows_single)

    def _min_samples(self, min_size: int, n_rows: int) -> int:
        most = max(n_rows - 1, 1)
        if self.min_samples is None:
            return min(min_size, most)
        if (asked := check_integer("min_samples", self.min_samples)) > most:
            message = f"min_samples={asked} is too large for {n_rows} rows; using {most}."
            warnings.warn(message, stacklevel=5)
        return min(asked, most)

    def _algorithm(self, X: Matrix | NeighborGraph) -> str:
        metric = check_choice("metric", self.metric, METRICS)
        asked = check_choice("algorithm", self.algorithm, ("auto", "tree", "graph"))
        if isinstance(X, NeighborGraph):
            X.require_metric(metric)
            given = "precomputed" if X.metric == "precomputed" else "graph"
        elif metric == "precomputed":
            given = metric
        elif asked != "auto":
            return asked
        else:
            n_rows, n_columns = X.shape
            is_cheap = n_columns <= WIDE_COLUMNS and n_rows**2 * n_columns <= CHEAP_TERMS
            return "tree" if n_columns <= FEW_COLUMNS or is_cheap else "graph"
        if asked not in ("auto", given):
            raise ValueError(
                f"algorithm={asked!r} searches rows, but X holds the distances already."
            )
        return given

    def _span(
        self,
        X: Matrix | NeighborGraph,
        columns: Columns,
        algorithm: str,
        min_samples: int,
        threads: int,
    ) -> SpanningTree:
        if algorithm == "tree":
            return span_exactly(X, self.metric.lower(), min_samples, threads)
        k, is_graph = neighbours_wanted(min_samples), isinstance(X, NeighborGraph)
        graph = X if is_graph else search_graph(X, columns, k, self.metric, DEFAULT_RECALL, threads)
        if graph.n_neighbors < min(min_samples, len(graph.places) - 1):
            raise ValueError(
                f"min_samples is {min_samples}, but X has distances from no row to more than "
                f"{graph.n_neighbors} other rows. Lower min_samples, or find more neighbours."
            )
        if algorithm == "graph":
            return span_graph(graph, min_samples, threads)
        return span_distances(graph.to_sparse() if is_graph else X, graph, min_samples, threads)
