"""Choosing the number of clusters."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml._core.arrays import Data, Floats, Indices
from pyml._data import check_features, check_integer, check_weights
from pyml._moments import count_rows
from pyml._source import computed
from pyml.cluster._kmeans import KMeansPlusPlus
from pyml.cluster._mixture import GaussianMixtureModel

# A knee must lie this far under the chord, as a share of the curve's fall.
LEAST_BEND = 0.1
# Its step must beat the later ones by this factor, in relative terms. Data without clusters give a
# smooth power law, whose ratio stays under it.
LEAST_SHARPNESS = 1.8
# And it must keep up with the earlier ones, or one poor fit in the flat tail would make a knee.
LEAST_PACE = 0.75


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
        curve = ", ".join(
            f"{k}: {value:.6g}" for k, value in zip(self.k_values, self.inertias, strict=True)
        )
        return f"{verdict}. Inertia by k: {curve}"


@dataclass(frozen=True)
class BicResult:
    """The BIC for each k, and the least among the fits without a collapsed component, if any."""

    k_values: Indices
    bics: Floats
    collapsed: Data
    best_k: int | None
    best_model: GaussianMixtureModel | None


def elbow_method(
    X: Data, k_values: int | Iterable[int] = 10, *, sample_weight: Data = None, **parameters: Any
) -> ElbowResult:
    """Fit k-means for each k, or for 1 to k, and look for the knee of the inertia.

    `parameters` go to `KMeansPlusPlus`, which here makes three starts by default.

    Examples
    --------
    >>> elbow_method([[0], [1], [50], [51], [100], [101]], 5).knee
    3
    """
    X, sample_weight = computed(X, sample_weight=sample_weight)
    matrix, ks = _check_search(X, k_values, sample_weight)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There are only")
        models = (KMeansPlusPlus(k, **{"n_init": 3, **parameters}) for k in ks.tolist())
        return ElbowResult.of(
            ks, [model.fit(matrix, None, sample_weight).inertia_ for model in models]
        )


def bic_search(
    X: Data, k_values: int | Iterable[int] = 10, *, sample_weight: Data = None, **parameters: Any
) -> BicResult:
    """Fit a `GaussianMixtureModel` with these `parameters` for each k, or for 1 to k."""
    X, sample_weight = computed(X, sample_weight=sample_weight)
    ks = _check_search(X, k_values, sample_weight)[1]
    models = [
        GaussianMixtureModel(k, **parameters).fit(X, None, sample_weight) for k in ks.tolist()
    ]
    bics = np.array([model.bic(X, sample_weight) for model in models])
    collapsed = np.array([model.collapsed_.any() for model in models])
    if collapsed.all():
        return BicResult(ks, bics, collapsed, None, None)
    best = int(np.where(collapsed, np.inf, bics).argmin())
    return BicResult(ks, bics, collapsed, int(ks[best]), models[best])


def _check_search(
    X: Data, k_values: int | Iterable[int], sample_weight: Data
) -> tuple[Data, Indices]:
    matrix = check_features(X)[0]
    if not isinstance(k_values, Iterable):
        weights = check_weights(sample_weight, matrix.shape[0])
        n_counted = count_rows(matrix.shape[0], weights)[0]
        k_values = range(1, min(check_integer("k_values", k_values), n_counted) + 1)
    ks = sorted({check_integer("Each of k_values", k) for k in k_values})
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
