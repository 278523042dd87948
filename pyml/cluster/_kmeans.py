"""k-means with greedy k-means++ seeding and relocation of poor centres."""

import warnings
from dataclasses import KW_ONLY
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
from pyml.cluster._clusterer import Clusterer, check_centres, count_starts
from pyml.cluster._lloyd.grouping import Grouping, group, on_sphere
from pyml.cluster._lloyd.iterations import Partition, Tolerance, default_tolerance, lloyd
from pyml.cluster._lloyd.sampling import random_rows
from pyml.cluster._lloyd.search import search
from pyml.cluster._lloyd.stream import Past, add_batch
from pyml.cluster._points import TrainingSet, label_points, refuse_overflow
from pyml.cluster._state import KMeansState

MAX_CENTRE_VALUES = 2**28  # 2 GiB
MAX_SPARE_CLUSTERS = 10_000  # up to here, more clusters than rows give just a warning


def _from_random_rows(training: TrainingSet, k: int, rng: np.random.Generator) -> Grouping:
    return group(training, random_rows(training, k, rng))


STARTS = {"k-means++": search, "random": _from_random_rows}


@with_parameters
class KMeansPlusPlus(TransformerMixin, Clusterer):
    """k-means: centres that minimise the weighted sum of squared distances to the nearest one.

    A search seeds the centres, then moves those that serve little to where they gain most.
    Lloyd's iterations on all rows finish it, and the labels and the inertia are exact. An
    iteration costs at most ``n_rows * n_clusters * n_features`` multiplications.

    Parameters
    ----------
    n_clusters : int, default 8
    init : {"k-means++", "random"} or array of shape (n_clusters, n_features)
        Only "k-means++", the default, searches. "random" starts from rows drawn by weight.
    n_init : int or "auto", default "auto"
        Starts to try; the least inertia wins. "auto" is 10 for "random", and otherwise 1. An array
        as `init` is the only start.
    max_iter : int, default 300
        The most iterations after a start.
    tol : float, optional
        Stop once moving the centres would lower the inertia by less than this share. The default
        is 0, which runs until no label changes. When pyml picks the start for over 10,000 rows, it
        stops once the centres would move by a fraction of their standard error.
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
    n_init: int | str = "auto"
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
        """Fit the first batch. Cluster each later one together with a summary of those before.

        Weights keep their ratios across batches. `labels_` and `inertia_` describe the last one.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        state = self._state
        if (self.n_clusters, self.metric) != (len(state.masses), state.metric):
            raise ValueError("n_clusters and metric cannot change between batches; call fit.")
        X, sample_weight = computed(X, sample_weight=sample_weight)
        source = in_memory(self._encode(X, state), None, sample_weight, self.n_jobs)
        rng = check_random_state(self.random_state)
        with self._computing(state.columns.names) as threads:
            batch = TrainingSet(source, state.is_cosine, threads)
            assert batch.whole is not None
            past = state.past or Past.of(state.cluster_centers, state.masses)
            step, past = add_batch(batch.whole, state.cluster_centers, past, rng)
            self._state = _state_of(step, batch, state.columns, past)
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
        points = Points(self._encode(X, state), None, state.is_cosine)
        threads = thread_count(self.n_jobs)
        return label_points(points, state.columns.names, state.cluster_centers, threads)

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
        share = 0.0 if self.tol is None else check_number("tol", self.tol)
        tol = Tolerance(share, share)
        method = None
        if isinstance(self.init, str):
            method = check_choice("init (unless an array)", self.init, tuple(STARTS))
        n_init = count_starts(self.n_init, method, "init")
        with (
            self._computing(source.names) as threads,
            progress(self.verbose, "k-means", None) as report,
        ):
            training = TrainingSet(source, is_cosine, threads)
            n_points = training.summary.n_counted
            if k > max(n_points, MAX_SPARE_CLUSTERS):
                raise ValueError(f"n_clusters is {k:,}, but X has only {n_points:,} rows.")
            if method is None:
                given = check_centres("init", self.init, (k, source.n_columns))
                start = on_sphere(given, given) if is_cosine else given
                best = lloyd(group(training, start), max_iter, tol, False, report)
            else:
                tol = default_tolerance(n_points, k) if self.tol is None else tol
                starts = (STARTS[method](training, k, rng) for _ in range(n_init))
                runs = (lloyd(start, max_iter, tol, True, report) for start in starts)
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


def _state_of(
    result: Partition, training: TrainingSet, columns: Columns, past: Past | None = None
) -> KMeansState:
    # Between unit vectors, |x - c|^2 = 2 (1 - cosine).
    inertia = result.inertia / training.summary.mean_weight / (1 + training.normalized)
    return KMeansState(
        columns,
        result.centres,
        result.masses,
        training.normalized,
        past=past,
        inertia=inertia,
        n_iter=result.n_iter,
        converged=result.converged,
        labels=training.all_labels(result.centres, result.labels),
    )
