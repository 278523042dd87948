"""Expectation-maximisation for Gaussian mixtures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._source import ColumnSummary
from pyml.cluster._em.floors import Floors
from pyml.cluster._em.mixture import Mixture
from pyml.cluster._em.moments import Moments
from pyml.cluster._em.regrouping import regrouped
from pyml.cluster._points import TrainingSet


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
    may_regroup: bool  # the start is k-means' own, and the components may differ in width


def fit_mixture(
    training: TrainingSet, centres: Floats, settings: EmSettings, report: Callable[[int], None]
) -> MixtureFit:
    """Start from the rows nearest to each centre, and also from a regrouping if there is one."""
    starts = [Moments.nearest(training, centres, settings.kind in ("diag", "spherical"))]
    if settings.may_regroup and (other := regrouped(training, starts[0])) is not starts[0]:
        starts.append(other)
    return best_of(_iterate(training, start, settings, report) for start in starts)


def best_of(fits: Iterable[MixtureFit]) -> MixtureFit:
    """The likeliest, but a collapse can make any fit likely."""
    return max(fits, key=lambda fit: (not fit.collapsed.any(), fit.likelihood))


def _iterate(
    training: TrainingSet, moments: Moments, settings: EmSettings, report: Callable[[int], None]
) -> MixtureFit:
    """Until the mean log density moves by under `tol`."""
    kind = settings.kind
    floors = Floors.start(settings.relative_floor, kind, moments)
    mixture, floors = _maximize(kind, moments, floors)
    previous = -np.inf
    for n_iter in range(1, settings.max_iter + 1):
        (moments, likelihood), earlier_floors = Moments.expected(training, mixture), floors
        mixture, floors = _maximize(kind, moments, floors)
        report(n_iter)
        if converged := abs(likelihood - previous) < settings.tol and floors.is_near(
            earlier_floors
        ):
            break
        previous = likelihood
    collapsed = _collapsed(mixture, floors, np.arange(moments.means.shape[1]))
    if collapsed.any():  # only then is it worth a pass to find the flags
        collapsed = _collapsed(mixture, floors, np.flatnonzero(~_is_flag(training)))
    return MixtureFit(mixture, likelihood, n_iter, bool(converged), collapsed)


def _maximize(kind: str, moments: Moments, floors: Floors) -> tuple[Mixture, Floors]:
    shares, means, scatter, steps = moments = moments.constrained(kind)
    floors = floors.following(kind, moments)
    if scatter.ndim == 2:
        return Mixture(kind, shares, means, scatter + floors.values), floors
    # To stay definite, a matrix needs more than the rounding of the squares that it came from.
    lift = np.maximum(floors.values, 1e-12 * (moments.variances + steps**2))
    return Mixture(kind, shares, means, scatter + lift[:, :, None] * np.eye(lift.shape[1])), floors


def _collapsed(mixture: Mixture, floors: Floors, columns: Indices) -> NDArray[np.bool_]:
    """Components that rest on the floor in more directions of these columns than all rows do."""
    shares, means = mixture.weights, mixture.means[:, columns]
    own_floors, common = floors.values[:, columns], floors.share * floors.pooled[columns]
    gaps = means - means[shares.argmax()]
    gaps -= shares @ gaps
    if mixture.covariances.ndim == 2:
        variances = mixture.covariances[:, columns]
        own, whole = variances / own_floors, shares @ (variances + gaps**2) / common
    else:
        covariances = mixture.covariances[:, columns][:, :, columns]
        own = _eigenvalues_over(covariances, own_floors)
        pooled = np.tensordot(shares, covariances, 1) + gaps.T * shares @ gaps
        whole = _eigenvalues_over(pooled, common)
    return np.asarray(np.count_nonzero(own < 2, axis=1) > np.count_nonzero(whole < 2))


def _eigenvalues_over(covariances: Floats, floors: Floats) -> Floats:
    scale = 1 / np.sqrt(floors)
    return np.asarray(np.linalg.eigvalsh(covariances * scale[..., None, :] * scale[..., None]))


def _is_flag(training: TrainingSet) -> NDArray[np.bool_]:
    """Only a column of two values reaches the variance (mean - min) (max - mean)."""
    columns = training.rows.map(ColumnSummary.of, True).reduce(ColumnSummary.merge)
    most = (columns.offset - columns.low) * (columns.high - columns.offset)
    return np.greater_equal(columns.variance, (1 - 1e-10) * most)
