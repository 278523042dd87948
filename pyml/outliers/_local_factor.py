"""The local outlier factor."""

import warnings
from dataclasses import KW_ONLY
from typing import Annotated, Self

import numpy as np
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import Columns, check_features, check_flag, check_integer
from pyml._neighbors import NeighborGraph, search_graph
from pyml._source import Source, computed
from pyml._state import Fitted, Snapshot, record, row_data
from pyml.outliers._densities import Densities
from pyml.outliers._detector import OutlierDetector, OutlierState, check_contamination, verdicts

AUTO_OFFSET = -1.5  # as in scikit-learn, after the paper's examples
RECALL = 0.99  # a factor rests on the neighbours of neighbours of neighbours, so misses add up


@record("outliers.local_factor")
class LocalFactorState(OutlierState):
    """New rows are scored against the `densities`, which hold the training rows."""

    _: KW_ONLY
    n_neighbors: int
    negative_outlier_factor: Annotated[Floats, "finite[r]"]
    densities: Densities | None = row_data()

    @property
    def needs_rows(self) -> bool:
        return self.densities is not None


@with_parameters
class LocalOutlierFactor(OutlierDetector):
    """Finds rows that lie in emptier space than their neighbours do.

    The factor is about 1 inside a group of any density, and grows as a row leaves it. One model
    scores the training rows and new ones. Distances mix the columns, so put them on one scale.

    Parameters
    ----------
    n_neighbors : int, default 20
        Similar odd rows hide each other unless this is about six times their number. To screen a
        table for faults, start with 300, or a tenth of the rows if that is less.
    metric : {"euclidean", "manhattan", "cosine", "correlation", "precomputed"}, default "euclidean"
        As in `neighbor_graph`. With "precomputed", new rows are distances to the training rows.
    contamination : float in (0, 0.5] or "auto", default "auto"
        The share of the training rows to call outliers. "auto" takes those with a factor over 1.5.
    novelty : bool, default False
        Decides only how a row that equals a training row is scored after the fit. False takes it
        for that row, so `fit(X).predict(X)` is `fit_predict(X)`. True takes it for a new row with
        a neighbour at distance 0, as scikit-learn does.
    n_jobs : int, optional

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_rows,)
        The scores of the training rows.
    offset_ : float
        Rows that score below it are outliers.
    n_neighbors_ : int
        `n_neighbors`, or less if there were too few rows.
    result_ : OutlierResult

    Examples
    --------
    >>> model = LocalOutlierFactor(2)
    >>> model.fit_predict([[0], [1], [2], [3], [20]]).tolist()
    [1, 1, 1, 1, -1]
    >>> model.predict([[1.5], [-9]]).tolist()
    [1, -1]
    """

    n_neighbors: int = 20
    _: KW_ONLY
    metric: str = "euclidean"
    contamination: float | str = "auto"
    novelty: bool = False
    n_jobs: int | None = None

    _state = Snapshot(LocalFactorState)
    negative_outlier_factor_ = Fitted[Floats]()
    n_neighbors_ = Fitted[int]()

    def fit(self, X: Data, y: Data = None) -> Self:
        """Score the rows of X, or those of a `neighbor_graph` under its own metric."""
        self._state = self._fitted(X)
        return self

    def fit_predict(self, X: Data, y: Data = None) -> Indices:  # type: ignore[override]
        """Fit, and return -1 for each outlier among the training rows, and 1 for the others."""
        self._state = state = self._fitted(X)
        return verdicts(state.negative_outlier_factor - state.offset)

    def _fit(self, source: Source) -> None:
        """Any row may be a neighbour of any other, so all are brought together."""
        source = source.numeric()
        rows = source.gather()
        if rows.weights is not None:
            raise ValueError("LocalOutlierFactor takes no sample_weight.")
        matrix = check_features(rows.take(np.arange(rows.n_rows)))[0]
        self._state = self._state_for(matrix, Columns(source.n_columns, source.names))

    def _fitted(self, X: Data) -> LocalFactorState:
        if isinstance(X, NeighborGraph):
            return self._state_for(X, X.columns)
        matrix, names = check_features(computed(X)[0])
        return self._state_for(matrix, Columns(matrix.shape[1], names))

    def _state_for(self, X: Matrix | NeighborGraph, columns: Columns) -> LocalFactorState:
        check_flag("novelty", self.novelty)
        share = None
        if not (isinstance(self.contamination, str) and self.contamination == "auto"):
            share = check_contamination(self.contamination, "contamination (unless 'auto')")
        n_rows = len(X.places) if isinstance(X, NeighborGraph) else X.shape[0]
        k = self._neighbours_wanted(n_rows)
        with self._computing(columns.names) as threads:
            if isinstance(X, NeighborGraph):
                graph = X
                graph.require_metric(self.metric)
            else:
                graph = search_graph(X, columns, k, self.metric, RECALL, threads)
            graph.require_neighbours(k)
            densities = Densities.of(graph, k, threads)
        scores = -densities.factors[graph.places]
        offset = AUTO_OFFSET if share is None else float(np.quantile(scores, share))
        return LocalFactorState(
            columns,
            offset=offset,
            n_outliers=int(np.count_nonzero(scores < offset)),
            n_rows=n_rows,
            n_neighbors=k,
            negative_outlier_factor=scores,
            densities=densities,
        )

    def _neighbours_wanted(self, n_rows: int) -> int:
        k = check_integer("n_neighbors", self.n_neighbors)
        if n_rows == 1:
            raise ValueError("X has 1 sample, but a row is only odd beside other rows.")
        if k >= n_rows:
            message = f"n_neighbors={k} is too large for {n_rows} rows; using {n_rows - 1}."
            warnings.warn(message, stacklevel=5)
        return min(k, n_rows - 1)

    def _scores(self, matrix: Matrix, state: LocalFactorState, threads: int) -> Floats:
        if state.densities is None:
            raise ValueError(
                "This model was saved with include_data=False, so it cannot score rows."
            )
        return -state.densities.factors_of(matrix, check_flag("novelty", self.novelty), threads)

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
