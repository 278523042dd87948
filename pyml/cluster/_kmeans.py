"""k-means with greedy k-means++ seeding."""

import warnings
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from pyml._base import with_parameters
from pyml._core.arrays import Codes, Data, Floats, Matrix
from pyml._core.threads import thread_count
from pyml._data import (
    Columns,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    check_weights,
    relative_weights,
)
from pyml._distances import Centres, Points
from pyml._progress import progress
from pyml._source import Source, computed, in_memory
from pyml._state import Snapshot
from pyml.cluster._clusterer import Clusterer, check_centres, require_one_start
from pyml.cluster._lloyd.grouping import group, on_sphere
from pyml.cluster._lloyd.iterations import Partition, default_tol, lloyd, online_step
from pyml.cluster._lloyd.start import find_start
from pyml.cluster._points import TrainingSet, label_rows, refuse_overflow
from pyml.cluster._state import KMeansState

MAX_CENTRE_VALUES = 2**28  # 2 GiB
MAX_SPARE_CLUSTERS = 10_000  # up to here, more clusters than rows give just a warning


@with_parameters
class KMeansPlusPlus(TransformerMixin, Clusterer):
    """k-means: centres that minimise the weighted sum of squared distances to the nearest one.

    Lloyd's iterations are exact; bounds only skip rows whose label cannot change. An iteration
    costs at most ``n_rows * n_clusters * n_features`` multiplications.

    Parameters
    ----------
    n_clusters : int, default 8
    init : "k-means++" or array of shape (n_clusters, n_features)
    n_init : int, default 1
        Starts to try; the least inertia wins. An array as `init` is the only start.
    max_iter : int, default 300
    tol : float, optional
        Stop once moving the centres lowers the inertia by less than this share. The default is 0,
        which runs until no label changes, or 1e-4 when pyml seeds over 10,000 rows.
    metric : {"euclidean", "cosine"}, default "euclidean"
        Under "cosine", rows and centres have unit length and the inertia sums 1 - cosine.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_rows,)
    inertia_ : float
        With the weights scaled to a mean of 1.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> KMeansPlusPlus(2).fit([[0], [1], [10], [11]]).inertia_
    1.0
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int = 1
    max_iter: int = 300
    tol: float | None = None
    metric: str = "euclidean"
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    _state = Snapshot(KMeansState)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the centres. Only the ratios of the weights matter."""
        return self._fit(in_memory(X, None, sample_weight, self.n_jobs))

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit the first batch. After that, move each centre to the mean of all rows it has won.

        Weights keep their ratios across batches. `labels_` and `inertia_` describe the last one.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        state = self._state
        if (self.n_clusters, self.metric) != (len(state.masses), state.metric):
            raise ValueError("n_clusters and metric cannot change between batches; call fit.")
        X, sample_weight = computed(X, sample_weight=sample_weight)
        source = in_memory(self._encode(X, state), None, sample_weight, self.n_jobs)
        with self._computing(state.columns.names):
            batch = TrainingSet(source, state.is_cosine)
            assert batch.whole is not None
            step = online_step(batch.whole, state.cluster_centers, state.masses)
            self._state = _state_of(step, batch, state.columns)
        return self

    def predict(self, X: Data) -> Codes:
        """The nearest centre of each row, the first of equals."""
        return self._labels(X, self._state)

    def transform(self, X: Data) -> Floats:
        """The distance from each row to each centre: Euclidean, or 1 - cosine."""
        state = self._state
        squares = self._squared_distances(self._encode(X, state), state, None)
        return squares / 2 if state.is_cosine else np.sqrt(squares, out=squares)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the inertia of these rows, with the weights scaled to a mean of 1."""
        X, sample_weight = computed(X, sample_weight=sample_weight)
        state = self._state
        matrix = self._encode(X, state)
        squares = self._squared_distances(matrix, state, self._labels(matrix, state))
        weights = relative_weights(check_weights(sample_weight, len(squares)))
        total = np.sum(squares if weights is None else squares * weights)
        return -float(total) / (1 + state.is_cosine)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns of `transform`."""
        state = self._state
        state.columns.relabelled(input_features)  # refuses other names
        return np.array([f"cluster{k}" for k in range(len(state.masses))], dtype=object)

    def _labels(self, X: Data, state: KMeansState) -> Codes:
        matrix, threads = self._encode(X, state), thread_count(self.n_jobs)
        return label_rows(
            matrix, state.columns.names, state.cluster_centers, state.is_cosine, threads
        )

    def _squared_distances(
        self, matrix: Matrix, state: KMeansState, labels: Codes | None
    ) -> Floats:
        points = Points(matrix, None, state.is_cosine)
        centres = Centres(state.cluster_centers, points.is_wide)
        squares = centres.distances(points, labels, thread_count(self.n_jobs))
        if not np.isfinite(squares.sum()):
            refuse_overflow(matrix, state.columns.names)
        return squares

    def _fit(self, source: Source) -> Self:
        source = source.numeric()
        rng = check_random_state(self.random_state)
        is_cosine = check_choice("metric", self.metric, ("euclidean", "cosine")) == "cosine"
        k = check_integer("n_clusters", self.n_clusters, 1, MAX_CENTRE_VALUES // source.n_columns)
        max_iter = check_integer("max_iter", self.max_iter)
        n_init = check_integer("n_init", self.n_init)
        tol = None if self.tol is None else check_number("tol", self.tol)
        if isinstance(self.init, str):
            check_choice("init (unless an array)", self.init, ("k-means++",))
        else:
            require_one_start("init", n_init)
        with (
            self._computing(source.names) as threads,
            progress(self.verbose, "k-means", None) as report,
        ):
            training = TrainingSet(source, is_cosine)
            n_points = training.summary.n_counted
            if k > max(n_points, MAX_SPARE_CLUSTERS):
                raise ValueError(f"n_clusters is {k:,}, but X has only {n_points:,} rows.")
            if isinstance(self.init, str):
                starts = (find_start(training, k, rng, threads) for _ in range(n_init))
                tol = default_tol(n_points) if tol is None else tol
            else:
                given = check_centres("init", self.init, (k, source.n_columns))
                starts = (on_sphere(start, start) if is_cosine else start for start in [given])
            runs = (
                lloyd(partial(group, training), start, max_iter, tol or 0, report)
                for start in starts
            )
            best = min(runs, key=lambda run: run.inertia)
            state = _state_of(best, training, Columns(source.n_columns, source.names))
        if not best.converged:
            message = f"k-means did not converge in {max_iter} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif (n_used := np.count_nonzero(best.masses)) < k:
            message = f"There are only {n_used} distinct rows for {k} clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._state = state
        return self


def _state_of(result: Partition, training: TrainingSet, columns: Columns) -> KMeansState:
    # Between unit vectors, |x - c|^2 = 2 (1 - cosine).
    inertia = result.inertia / training.summary.mean_weight / (1 + training.normalized)
    return KMeansState(
        columns,
        result.centres,
        result.masses,
        training.normalized,
        inertia=inertia,
        n_iter=result.n_iter,
        converged=result.converged,
        labels=training.all_labels(result.centres, result.labels),
    )
