"""Choosing the number of clusters."""

import warnings
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyml._core.arrays import Codes, Data, Floats, Indices, Matrix
from pyml._data import check_features, check_integer, check_random_state, check_weights
from pyml._moments import count_rows
from pyml._source import computed
from pyml.cluster._em.resolution import Widened, widened_alike
from pyml.cluster._kmeans import KMeansPlusPlus
from pyml.cluster._mixture import GaussianMixtureModel
from pyml.metrics import silhouette_score

# A knee must lie this far under the chord, as a share of the curve's fall.
LEAST_BEND = 0.1
# Its step must beat the later ones by this factor, in relative terms. Data without clusters give a
# smooth power law, whose ratio stays under it.
LEAST_SHARPNESS = 1.8
# And it must keep up with the earlier ones, or one poor fit in the flat tail would make a knee.
LEAST_PACE = 0.75
# Up to this silhouette, a row is on average under a third farther from the next cluster than from
# its own. It is the usual mark for no structure.
WEAK_SILHOUETTE = 0.25


@dataclass(frozen=True)
class ElbowResult:
    """The inertia for each k, and the k at the knee of that curve, or None if it has none."""

    k_values: Indices
    inertias: Floats
    knee: int | None

    @classmethod
    def of(cls, k_values: Data, inertias: Data) -> "ElbowResult":
        """Find the knee of a curve: the bend where the relative fall slows down most."""
        ks, curve = np.asarray(k_values, np.intp), np.asarray(inertias, np.float64)
        if len(ks) < 3 or not curve[0] > curve[-1]:
            return cls(ks, curve, None)
        bend = (np.interp(ks, ks[[0, -1]], curve[[0, -1]]) - curve)[1:-1] / (curve[0] - curve[-1])
        heights, places = np.log(np.maximum(curve, 1e-15 * curve[0])), np.log(ks)
        falls = _hull_falls(places, heights)
        earlier, later = (
            -(heights[1:-1] - heights[end]) / (places[1:-1] - places[end]) for end in (0, -1)
        )
        is_sharp = (falls[:-1] > falls[1:]) & (falls[:-1] > LEAST_SHARPNESS * np.maximum(later, 0))
        is_knee = (bend >= LEAST_BEND) & is_sharp & (falls[:-1] >= LEAST_PACE * earlier)
        slowing = np.where(is_knee, falls[:-1] - falls[1:], -np.inf)
        return cls(ks, curve, int(ks[1 + slowing.argmax()]) if is_knee.any() else None)

    def __str__(self) -> str:
        verdict = "No elbow" if self.knee is None else f"Elbow at k = {self.knee}"
        return f"{verdict}. Inertia by k: {_listed(self.k_values, self.inertias, 6)}"


@dataclass(frozen=True)
class SilhouetteResult:
    """The mean silhouette for each k, the k of the highest, and its k-means.

    A score is NaN where all rows fell into one cluster, and the best are None if they always did.
    """

    k_values: Indices
    scores: Floats
    best_k: int | None
    best_model: KMeansPlusPlus | None

    @property
    def is_weak(self) -> bool:
        """Whether even the best clusters hardly stand apart."""
        return not (self.scores > WEAK_SILHOUETTE).any()

    def __str__(self) -> str:
        verdict = "No clusters" if self.best_k is None else f"Best at k = {self.best_k}"
        if self.best_k is not None and self.is_weak:
            verdict += ", but the clusters hardly stand apart"
        return f"{verdict}. Silhouette by k: {_listed(self.k_values, self.scores, 3)}"


@dataclass(frozen=True)
class BicResult:
    """The BIC for each k, and the least among the fits that have not `collapsed`, if any."""

    k_values: Indices
    bics: Floats
    collapsed: Data
    best_k: int | None
    best_model: GaussianMixtureModel | None

    def __str__(self) -> str:
        verdict = "Every fit collapsed" if self.best_k is None else f"Best at k = {self.best_k}"
        left_out = f". Collapsed: {self.k_values[self.collapsed].tolist()}"
        curve = _listed(self.k_values, self.bics, 6)
        return f"{verdict}. BIC by k: {curve}{left_out if self.collapsed.any() else ''}"


def elbow_method(
    X: Data, k_values: int | Iterable[int] = 10, *, sample_weight: Data = None, **parameters: Any
) -> ElbowResult:
    """Fit k-means for each k, or for 1 to k, and look for the knee of the inertia.

    `parameters` go to `KMeansPlusPlus`.

    Examples
    --------
    >>> elbow_method([[0], [1], [50], [51], [100], [101]], 5).knee
    3
    """
    X, sample_weight = computed(X, sample_weight=sample_weight)
    matrix, ks = _check_search(X, k_values, sample_weight)
    models = (_k_means(matrix, k, sample_weight, parameters) for k in ks.tolist())
    return ElbowResult.of(ks, [model.inertia_ for model in models])


def silhouette_search(
    X: Data,
    k_values: int | Iterable[int] = 10,
    *,
    sample_weight: Data = None,
    sample_size: int | None = 10_000,
    **parameters: Any,
) -> SilhouetteResult:
    """Fit k-means for each k, or for 2 to k, and take the one with the highest mean silhouette.

    `parameters` go to `KMeansPlusPlus`, whose `metric` the silhouette uses too. Of more rows than
    `sample_size`, one sample is scored for every k, against all rows. None scores them all.

    Examples
    --------
    >>> silhouette_search([[0], [1], [50], [51], [100], [101]], 5).best_k
    3
    """
    X, sample_weight = computed(X, sample_weight=sample_weight)
    matrix, ks = _check_search(X, k_values, sample_weight, least=2)
    seed = int(check_random_state(parameters.get("random_state", 0)).integers(2**63))
    options = {"sample_weight": sample_weight, "sample_size": sample_size, "random_state": seed}
    scores, best = np.full(len(ks), np.nan), None
    for index, k in enumerate(ks.tolist()):
        model = _k_means(X, k, sample_weight, parameters)
        labels = model.labels_
        if np.count_nonzero(np.bincount(labels, check_weights(sample_weight, len(labels)))) > 1:
            scores[index] = silhouette_score(
                matrix, labels, metric=model.metric, n_jobs=model.n_jobs, **options
            )
            best = model if np.nanargmax(scores) == index else best
    return SilhouetteResult(ks, scores, None if best is None else best.n_clusters, best)


def bic_search(
    X: Data, k_values: int | Iterable[int] = 10, *, sample_weight: Data = None, **parameters: Any
) -> BicResult:
    """Fit a `GaussianMixtureModel` with these `parameters` for each k, or for 1 to k.

    For the BIC, a component that is narrower than the steps between a column's values is widened to
    them, so a flag or a rounded column earns no extra components. A fit cannot win if a component
    has collapsed onto no more distinct rows than there are columns.
    """
    X, sample_weight = computed(X, sample_weight=sample_weight)
    matrix, ks = _check_search(X, k_values, sample_weight)
    models = [
        GaussianMixtureModel(k, **parameters).fit(X, None, sample_weight) for k in ks.tolist()
    ]
    weights = check_weights(sample_weight, len(matrix))
    counted = slice(None) if weights is None else weights > 0
    rows, labels = matrix[counted], [model.labels_[counted] for model in models]
    collapsed = np.array(
        [_rests_on_few_rows(rows, *fit) for fit in zip(models, labels, strict=True)]
    )
    wider = widened_alike(rows, [model._state.mixture for model in models], labels)
    bics = np.array(
        [
            model.bic(matrix, weights) if has_collapsed else _bic(model, widened, matrix, weights)
            for model, widened, has_collapsed in zip(models, wider, collapsed, strict=True)
        ]
    )
    if collapsed.all():
        return BicResult(ks, bics, collapsed, None, None)
    best = int(np.where(collapsed, np.inf, bics).argmin())
    return BicResult(ks, bics, collapsed, int(ks[best]), models[best])


def _rests_on_few_rows(rows: Matrix, model: GaussianMixtureModel, labels: Codes) -> bool:
    """Then a component is flat for want of rows, and not because its cluster is."""
    members = (rows[labels == k] for k in np.flatnonzero(model.collapsed_))
    return any(len(np.unique(part, axis=0)) <= rows.shape[1] for part in members)


def _bic(model: GaussianMixtureModel, widened: Widened, X: Matrix, weights: Floats | None) -> float:
    judged = copy(model)
    judged._state = replace(model._state, mixture=widened.mixture)
    total, count, n_parameters = judged._evidence(X, weights)
    return (n_parameters - widened.n_fixed) * float(np.log(count)) - 2 * total


def _k_means(X: Data, k: int, sample_weight: Data, parameters: dict[str, Any]) -> KMeansPlusPlus:
    """A search expects to try more clusters than there are distinct rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There are only")
        return KMeansPlusPlus(k, **parameters).fit(X, None, sample_weight)


def _listed(ks: Indices, values: Floats, digits: int) -> str:
    return ", ".join(f"{k}: {value:.{digits}g}" for k, value in zip(ks, values, strict=True))


def _check_search(
    X: Data, k_values: int | Iterable[int], sample_weight: Data, least: int = 1
) -> tuple[Data, Indices]:
    matrix = check_features(X)[0]
    if not isinstance(k_values, Iterable):
        weights = check_weights(sample_weight, matrix.shape[0])
        n_counted = max(count_rows(matrix.shape[0], weights)[0], least)
        k_values = range(least, min(check_integer("k_values", k_values, least), n_counted) + 1)
    ks = sorted({check_integer("Each of k_values", k, least) for k in k_values})
    if not ks:
        raise ValueError("k_values is empty.")
    return matrix, np.array(ks, np.intp)


def _hull_falls(places: Floats, heights: Floats) -> Floats:
    """The fall of the lower convex hull over each step, which passes under poor fits."""
    falls = np.empty(len(places) - 1)
    corner = 0
    while corner < len(falls):
        onward = (heights[corner] - heights[corner + 1 :]) / (places[corner + 1 :] - places[corner])
        length = int(onward.argmax()) + 1
        falls[corner : corner + length] = onward.max()
        corner += length
    return falls
