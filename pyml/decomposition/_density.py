"""The density of probabilistic PCA."""

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._distances import Centres, Points
from pyml._errors import require_finite
from pyml.decomposition._projection import Projection
from pyml.decomposition._state import DecompositionState

SLICE_VALUES = 2**20  # that are held as float64 at once
LEAST_RESIDUAL = 1e-6  # of a row's squared length, for their difference to keep ten digits


def log_densities(X: Matrix, state: DecompositionState, threads: int) -> Floats:
    """With scores z, variances v, and noise s in the m directions that hold the residual r:

    -2 log p(x) = sum_k (z_k^2 / v_k + log 2 pi v_k) + |r|^2 / s + m log 2 pi s
    """
    variances, noise = state.explained_variance, state.noise_variance
    n_rows, n_columns = X.shape
    n_others = n_columns - len(variances)
    if not variances.all() or (n_others and not noise):
        raise ValueError(
            f"The training rows vary in only {np.count_nonzero(variances)} of {n_columns} "
            "directions, so they have no density with this many components; lower n_components."
        )
    projection = Projection(state.mean, state.components)
    squares = np.empty(n_rows)
    step = max(1, SLICE_VALUES // (n_columns if isinstance(X, np.ndarray) else len(variances)))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, n_rows, step):
            rows = X[start : start + step].astype(np.float64, copy=False)
            if not np.isfinite(rows.sum()):
                require_finite(X)
            scores = projection(rows, threads)
            total = np.square(scores) @ (1 / variances)
            if n_others:
                total += _residual_squares(rows, scores, state, threads) / noise
            squares[start : start + step] = total
    if not np.isfinite(squares).all():
        raise ValueError("X holds values so large that their densities overflow.")
    volume = np.log(2 * np.pi * np.append(variances, np.full(n_others, noise))).sum()
    return np.asarray(-(squares + volume) / 2)


def _residual_squares(X: Matrix, scores: Floats, state: DecompositionState, threads: int) -> Floats:
    """|x - mean|^2 - |z|^2, or where that would cancel, |x - mean - z @ components|^2."""
    points = Points(X)
    lengths = Centres(state.mean[None], points.is_wide).distances(points, None, threads)[:, 0]
    residuals: Floats = lengths - np.einsum("ik,ik->i", scores, scores)
    if not isinstance(X, np.ndarray):  # its scores were centred after the product
        lengths += state.mean @ state.mean
    cancelled = np.flatnonzero(residuals < LEAST_RESIDUAL * lengths)
    step = max(1, SLICE_VALUES // X.shape[1])
    for start in range(0, len(cancelled), step):
        rows = cancelled[start : start + step]
        gaps = points.dense(rows) - state.mean
        residuals[rows] = np.square(gaps - gaps @ state.components.T @ state.components).sum(axis=1)
    return residuals
