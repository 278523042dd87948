"""Judges a mixture no more finely than its columns were recorded.

A component that is constant in a flag or a rounded column has as high a density as its floor
allows, which says nothing for it. Widened to the steps of those columns, it gains only by what it
explains, and pays only for the parameters that remain free.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Matrix
from pyml.cluster._em.mixture import Mixture

# Of a step squared. At this variance, parting rows by a flag or a category gains at most their
# Gini index, and costs their entropy, which is more.
LEAST_VARIANCE = 0.5
ON_FLOOR = 1e-5  # of a column's variance: above any default floor


class Widened(NamedTuple):
    """`n_fixed` parameters of the mixture come from the steps, and no longer from the rows."""

    mixture: Mixture
    n_fixed: int


def widened_alike(X: Matrix, mixtures: list[Mixture], labels: list[Codes]) -> list[Widened]:
    """Mixtures of the same rows, widened so that their likelihoods compare."""
    steps, spreads = np.sqrt(LEAST_VARIANCE) * _column_steps(X), X.var(axis=0, dtype=np.float64)
    fits = [
        (mixture, _is_constant(X, codes, _variances(mixture) < ON_FLOOR * spreads))
        for mixture, codes in zip(mixtures, labels, strict=True)
    ]
    # Each fit has its own floors, and the lowest would win wherever a component is constant.
    floors = np.vstack([np.where(cells, _variances(mixture), 0) for mixture, cells in fits])
    common = np.maximum(steps, np.sqrt(floors.max(axis=0)))
    return [_widened(mixture, np.where(cells, common, steps), cells) for mixture, cells in fits]


def _variances(mixture: Mixture) -> Floats:
    covariances = mixture.covariances
    return covariances if covariances.ndim == 2 else covariances.diagonal(axis1=1, axis2=2)


def _is_constant(X: Matrix, labels: Codes, is_narrow: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each component and column: whether it is narrow, and all its rows have one value."""
    is_constant = np.zeros_like(is_narrow)
    for k in np.flatnonzero(np.bincount(labels)):
        is_constant[k, is_narrow[k]] = np.ptp(X[:, is_narrow[k]][labels == k], axis=0) == 0
    return is_constant


def _column_steps(X: Matrix) -> Floats:
    """The least gap between two values of each column that is more than their rounding, or 0."""
    steps = np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        values = np.sort(column).astype(np.float64)
        gaps = np.diff(values)
        gaps = gaps[gaps > 4 * np.finfo(X.dtype).eps * np.abs(values[1:])]
        steps[j] = gaps.min() if len(gaps) else 0
    return steps


def _widened(mixture: Mixture, least: Floats, is_constant: NDArray[np.bool_]) -> Widened:
    """With each component at least as wide as its row of deviations, in every direction."""
    kind, covariances, d = mixture.kind, mixture.covariances, least.shape[1]
    if covariances.ndim == 2:
        n_fixed = np.count_nonzero((covariances < least**2) | is_constant, axis=1)
        n_fixed = n_fixed // d if kind == "spherical" else n_fixed
        covariances = np.maximum(covariances, least**2)
    else:
        # With H = diag(least), H C^-1 H has an eigenvalue e > 1 for each direction v that is too
        # narrow, and C + (1 - 1 / e) H v v' H brings that to 1.
        _, singular, directions = np.linalg.svd(mixture.factors * least[:, None])
        shares = 1 - 1 / np.maximum(singular, 1) ** 2
        added = np.sqrt(shares)[:, :, None] * directions * least[:, None]
        covariances = covariances + added.transpose(0, 2, 1) @ added
        # A constant column frees its whole row of C. Other directions still have to be found.
        n_varying = d - np.count_nonzero(is_constant, axis=1)
        n_oblique = np.maximum(np.count_nonzero(shares, axis=1) - (d - n_varying), 0)
        n_fixed = (d * (d + 1) - n_varying * (n_varying + 1) + n_oblique * (n_oblique + 1)) // 2
    wider = Mixture(kind, mixture.weights, mixture.means, covariances)
    return Widened(wider, int(n_fixed.min() if kind == "tied" else n_fixed.sum()))
