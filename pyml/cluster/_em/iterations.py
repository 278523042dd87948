"""Expectation-maximisation for Gaussian mixtures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._moments import is_rounding
from pyml._source import add
from pyml.cluster._em.expectation import Components
from pyml.cluster._em.mixture import Mixture
from pyml.cluster._points import TrainingSet, WeightedPoints

# The summed log density, and each component's weight, sum and sum of products around its mean.
Moments: TypeAlias = tuple[float, Floats, Floats, Floats]


@dataclass(frozen=True)
class MixtureFit:
    """`likelihood` is the mean log density before the last update."""

    mixture: Mixture
    likelihood: float
    n_iter: int
    converged: bool
    collapsed: NDArray[np.bool_]


@dataclass(frozen=True)
class EmSettings:
    kind: str
    relative_floor: float
    max_iter: int
    tol: float


def fit_mixture(
    training: TrainingSet, centres: Floats, settings: EmSettings, report: Callable[[int], None]
) -> MixtureFit:
    """Start from a hard partition, and stop when the mean log density moves by under `tol`."""
    kind, d = settings.kind, centres.shape[1]
    moments = training.points.map(_hard_moments, centres, kind in ("diag", "spherical")).reduce(add)
    masses, means, scatter = _maximize(centres, *moments[1:])
    floor = settings.relative_floor * _reference_variance(masses, means, scatter)
    floor = np.full(d, floor.mean()) if kind == "spherical" else floor
    mixture, previous = _regularize(kind, masses, means, scatter, floor), -np.inf
    for n_iter in range(1, settings.max_iter + 1):
        moments = training.points.map(_soft_moments, mixture).reduce(add)
        masses, means, scatter = _maximize(mixture.means, *moments[1:])
        mixture = _regularize(kind, masses, means, scatter, floor)
        likelihood = moments[0] / training.summary.total_weight
        report(n_iter)
        if converged := bool(abs(likelihood - previous) < settings.tol):
            break
        previous = likelihood
    return MixtureFit(mixture, likelihood, n_iter, converged, _collapsed(mixture, floor))


def _hard_moments(part: WeightedPoints, centres: Floats, is_diagonal: bool) -> Moments:
    """With each point given wholly to its nearest centre."""
    k, d = centres.shape
    unused = np.ones((k, d)) if is_diagonal else np.zeros((k, d, d))
    components = Components(centres, unused, np.zeros(k))
    return components.moments(part.points, part.masses, part.nearest(centres), part.threads)


def _soft_moments(part: WeightedPoints, mixture: Mixture) -> Moments:
    """With each point shared out by its posteriors."""
    return mixture.components.moments(part.points, part.masses, None, part.threads)


def _maximize(
    around: Floats, masses: Floats, sums: Floats, products: Floats
) -> tuple[Floats, Floats, Floats]:
    """Shares, means and covariances. A component with no rows stays where it is."""
    masses = np.maximum(masses, 1e-100 * masses.sum())
    # Averaging by weight times posterior: m = a + s, s = E[x - a], C = E[(x - a)(x - a)'] - s s'
    steps = sums / masses[:, None]
    if products.ndim == 2:
        scatter = np.maximum(products / masses[:, None] - steps**2, 0)
    else:
        scatter = products / masses[:, None, None] - steps[:, :, None] * steps[:, None, :]
    return masses / masses.sum(), around + steps, scatter


def _reference_variance(shares: Floats, means: Floats, scatter: Floats) -> Floats:
    """Each column's variance within the clusters; failing that, between them; failing that, any."""
    variance = shares @ (scatter if scatter.ndim == 2 else scatter.diagonal(axis1=1, axis2=2))
    gaps = means - means[shares.argmax()]
    between = shares @ (gaps - shares @ gaps) ** 2
    variance = np.where(variance > 1e-24 * between, variance, between)
    variance[is_rounding(variance, shares @ means)] = 0
    return np.where(variance > 0, variance, variance.mean() or 1.0)


def _regularize(
    kind: str, shares: Floats, means: Floats, scatter: Floats, floor: Floats
) -> Mixture:
    if kind == "tied":
        scatter = np.broadcast_to(np.tensordot(shares, scatter, 1), scatter.shape)
    elif kind == "spherical":
        scatter = np.broadcast_to(scatter.mean(axis=1, keepdims=True), scatter.shape)
    if scatter.ndim == 2:
        return Mixture(kind, shares, means, scatter + floor)
    # A component far wider than the floor needs a share of its own variance to stay definite.
    lift = np.maximum(floor, 1e-12 * scatter.diagonal(axis1=1, axis2=2))
    return Mixture(kind, shares, means, scatter + lift[:, :, None] * np.eye(len(floor)))


def _collapsed(mixture: Mixture, floor: Floats) -> NDArray[np.bool_]:
    """Components that rest on the floor in more directions than the data as a whole do."""
    scale, shares = 1 / np.sqrt(floor), mixture.weights
    gaps = (mixture.means - mixture.means[shares.argmax()]) * scale
    gaps -= shares @ gaps
    if mixture.covariances.ndim == 2:
        own = mixture.covariances / floor
        whole = shares @ (own + gaps**2)
    else:
        scaled = mixture.covariances * scale * scale[:, None]
        own = np.asarray(np.linalg.eigvalsh(scaled), np.float64)
        whole = np.linalg.eigvalsh(np.tensordot(shares, scaled, 1) + gaps.T * shares @ gaps)
    return np.asarray(np.count_nonzero(own < 2, axis=1) > np.count_nonzero(whole < 2))
