"""Judges a mixture no more finely than its columns were recorded.

A component that is constant in a flag or a rounded column has a density as high as its floor allows,
which says nothing for it. Widened to the steps of those columns, it gains only by what it explains.
"""

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Matrix
from pyml.cluster._em.mixture import Mixture

# Of a step squared. At this variance, parting rows by a flag or a category gains their Gini index at
# most, and costs their entropy, which is more.
LEAST_VARIANCE = 0.5
ON_FLOOR = 1e-5  # of a column's variance: above any default floor


def widened_alike(X: Matrix, mixtures: list[Mixture], labels: list[Codes]) -> list[Mixture]:
    """Mixtures of the same rows, widened so that their likelihoods compare."""
    steps = np.sqrt(LEAST_VARIANCE) * _column_steps(X)
    constant = [_is_constant(X, codes, m) for m, codes in zip(mixtures, labels, strict=True)]
    # Each fit has its own floors, and the lowest would win wherever a component is constant.
    floors = [
        np.where(cells, _variances(m), 0) for m, cells in zip(mixtures, constant, strict=True)
    ]
    common = np.maximum(steps, np.sqrt(np.vstack(floors).max(axis=0)))
    return [
        _widened(m, np.where(cells, common, steps))
        for m, cells in zip(mixtures, constant, strict=True)
    ]


def _variances(mixture: Mixture) -> Floats:
    covariances = mixture.covariances
    return covariances if covariances.ndim == 2 else covariances.diagonal(axis1=1, axis2=2)


def _is_constant(X: Matrix, labels: Codes, mixture: Mixture) -> NDArray[np.bool_]:
    """For each component and column. A component of a few rows may be so by chance."""
    is_constant = np.zeros(mixture.means.shape, bool)
    for k in np.flatnonzero(np.bincount(labels) > X.shape[1]):
        is_constant[k] = np.ptp(X[labels == k], axis=0) == 0
    # One that shares in other rows too has a variance of its own, far above any floor.
    return is_constant & (_variances(mixture) < ON_FLOOR * X.var(axis=0, dtype=np.float64))


def _column_steps(X: Matrix) -> Floats:
    """The least gap between two values of each column that is more than their rounding, or 0."""
    steps = np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        values = np.sort(column).astype(np.float64)
        gaps = np.diff(values)
        gaps = gaps[gaps > 4 * np.finfo(X.dtype).eps * np.abs(values[1:])]
        steps[j] = gaps.min() if len(gaps) else 0
    return steps


def _widened(mixture: Mixture, least: Floats) -> Mixture:
    """With each component at least as wide as its row of deviations, in every direction."""
    covariances = mixture.covariances
    if covariances.ndim == 2:
        covariances = np.maximum(covariances, least**2)
    else:
        # With H = diag(least), H C^-1 H has an eigenvalue e > 1 for each direction v that is too
        # narrow, and C + (1 - 1 / e) H v v' H brings that to 1.
        _, singular, directions = np.linalg.svd(mixture.factors * least[:, None])
        added = (
            np.sqrt(1 - 1 / np.maximum(singular, 1) ** 2)[:, :, None] * directions * least[:, None]
        )
        covariances = covariances + added.transpose(0, 2, 1) @ added
    return Mixture(mixture.kind, mixture.weights, mixture.means, covariances)
