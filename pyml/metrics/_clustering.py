"""Scores of a clustering from the rows' positions, and the report of all scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyml._core.arrays import Data, Floats, Indices, for_many_passes
from pyml._core.threads import own_threads
from pyml._data import (
    check_choice,
    check_features,
    check_integer,
    check_random_state,
    check_weights,
    encode_labels,
    relative_weights,
)
from pyml._distances import Points
from pyml._errors import naming_columns
from pyml._moments import column_moments
from pyml._report import Report, Table
from pyml.metrics._agreement import Contingency
from pyml.metrics._silhouette import Clusters, silhouettes


@dataclass(frozen=True)
class ClusteringMetrics(Report):
    """Euclidean measures around the clusters' means. With one cluster, those that compare are NaN.

    Attributes
    ----------
    inertia : float
        The sum of squared distances from rows to their centres, under weights with a mean of 1.
    silhouette_score : float
        From -1 to 1; higher is better.
    calinski_harabasz_index : float
        Variance between the clusters over that within them; higher is better.
    davies_bouldin_index : float
        Lower is better; infinite if two clusters share a centre.
    between_cluster_distance, within_cluster_distance : float
        The mean distance over pairs of centres, and from a row to its centre.
    adjusted_rand_score, normalized_mutual_info_score, adjusted_mutual_info_score : float or None
        Agreement with `labels_true`, if given. The last is not defined for unequal weights.

    Examples
    --------
    >>> ClusteringMetrics.compute([[0], [1], [4], [5]], [0, 0, 1, 1]).davies_bouldin_index
    0.25
    """

    inertia: float
    silhouette_score: float
    calinski_harabasz_index: float
    davies_bouldin_index: float
    between_cluster_distance: float
    within_cluster_distance: float
    adjusted_rand_score: float | None = None
    normalized_mutual_info_score: float | None = None
    adjusted_mutual_info_score: float | None = None

    @classmethod
    def compute(
        cls,
        X: Data,
        labels: Data,
        *,
        labels_true: Data = None,
        metric: str = "euclidean",
        sample_weight: Data = None,
        sample_size: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Self:
        """All the metrics. The other options are those of `silhouette_score`."""
        table = None if labels_true is None else Contingency.of(labels_true, labels, sample_weight)
        with _clusters(X, labels, metric, sample_weight, n_jobs) as clusters:
            report = cls._from_positions(clusters, sample_size, random_state)
        if table is None:
            return report
        adjusted = table.adjusted("arithmetic") if table.weights is None else None
        return replace(
            report,
            adjusted_rand_score=table.adjusted_rand(),
            normalized_mutual_info_score=table.normalized("arithmetic"),
            adjusted_mutual_info_score=adjusted,
        )

    @classmethod
    def _from_positions(
        cls, clusters: Clusters, sample_size: int | None, random_state: Any
    ) -> Self:
        weights, masses, means = clusters.weights, clusters.masses, clusters.means
        inertia, k, total = float(weights @ clusters.squares), len(masses), masses.sum()
        radii = np.bincount(clusters.codes, weights * np.sqrt(clusters.squares)) / masses
        within = float(masses @ radii / total)
        if k == 1:
            return cls(inertia, np.nan, np.nan, np.nan, np.nan, within)
        silhouette = _mean_silhouette(clusters, sample_size, random_state)
        separations = np.sqrt(clusters.between_means)
        offsets = means - means[0]
        spread = float(masses @ np.square(offsets - masses @ offsets / total).sum(axis=1))
        ratios = np.divide(
            radii[:, None] + radii, separations, out=np.full((k, k), np.inf), where=separations > 0
        )
        np.fill_diagonal(ratios, 0)
        calinski = (
            spread * (total - k) / (inertia * (k - 1)) if inertia else np.inf if spread else 0
        )
        between = float(separations.sum() / (k * (k - 1)))
        return cls(
            inertia, silhouette, float(calinski), float(ratios.max(axis=1).mean()), between, within
        )

    def _parts(self) -> list[Table | str]:
        figures = {name: value for name, value in vars(self).items() if value is not None}
        return [
            Table([(name.replace("_", " "), f"{value:.6g}") for name, value in figures.items()])
        ]


def silhouette_samples(
    X: Data, labels: Data, *, metric: str = "euclidean", n_jobs: int | None = None
) -> Floats:
    """The silhouette of each row; 0 for a row alone in its cluster.

    Examples
    --------
    >>> silhouette_samples([[0], [2], [10]], [0, 0, 1])
    array([0.8 , 0.75, 0.  ])
    """
    with _clusters(X, labels, metric, None, n_jobs) as clusters:
        return silhouettes(_several(clusters), np.arange(clusters.points.n_rows))


def silhouette_score(
    X: Data,
    labels: Data,
    *,
    metric: str = "euclidean",
    sample_weight: Data = None,
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float:
    """The mean silhouette. It takes up to ``n_rows**2 * n_features`` multiplications.

    With `sample_size`, that many rows are scored, each against all rows. Under `metric="cosine"` a
    distance is 1 - cos, and the time is linear in the rows.
    """
    with _clusters(X, labels, metric, sample_weight, n_jobs) as clusters:
        return _mean_silhouette(_several(clusters), sample_size, random_state)


@contextmanager
def _clusters(
    X: Data, labels: Data, metric: str, sample_weight: Data, n_jobs: int | None
) -> Iterator[Clusters]:
    matrix, names = check_features(X)
    matrix = for_many_passes(matrix)
    codes = encode_labels(labels, matrix.shape[0], "labels").codes
    weights = relative_weights(check_weights(sample_weight, matrix.shape[0]))
    is_cosine = check_choice("metric", metric, ("euclidean", "cosine")) == "cosine"
    rows: Indices | None = None
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        codes, weights = encode_labels(codes[rows], None).codes, weights[rows]
    with naming_columns(names), own_threads(n_jobs) as threads:
        column_moments(matrix, None, threads)  # refuses what is not finite
        weights = np.ones(len(codes)) if weights is None else weights
        yield Clusters.of(Points(matrix, rows, is_cosine), codes, weights, is_cosine, threads)


def _several(clusters: Clusters) -> Clusters:
    if len(clusters.masses) < 2:
        raise ValueError("The silhouette needs two clusters or more, but labels has one.")
    return clusters


def _mean_silhouette(clusters: Clusters, sample_size: int | None, random_state: Any) -> float:
    rows, weights = np.arange(clusters.points.n_rows), clusters.weights
    if sample_size is not None and check_integer("sample_size", sample_size) < len(rows):
        rng = check_random_state(random_state)
        if weights.min() == weights.max():
            rows = np.sort(rng.choice(rows, sample_size, replace=False))
            weights = weights[rows]
        else:  # drawn by weight, or the few rows that hold most of it could be missed
            drawn = rng.choice(rows, sample_size, p=weights / weights.sum())
            rows, repeats = np.unique(drawn, return_counts=True)
            weights = repeats.astype(np.float64)
    return float(np.average(silhouettes(clusters, rows), weights=weights))
