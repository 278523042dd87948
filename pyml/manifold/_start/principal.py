"""A start from the principal components."""

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Matrix
from pyml._linalg import DenseDesign
from pyml.decomposition import RerePCA

SAMPLED_ROWS = 5000
FARTHEST = 5


def principal_start(rows: Matrix, n_axes: int, threads: int) -> Floats:
    """Principal scores, the first of a size near 1, as they keep the global structure."""
    n_rows, n_columns = rows.shape
    count = min(n_axes, n_columns)
    pca = RerePCA(count, tol=1e-2, n_jobs=threads)
    sample = rows[:: n_rows // SAMPLED_ROWS + 1].astype(np.float64)
    scores = np.zeros((n_rows, n_axes))
    if sparse.issparse(rows):
        scores[:, :count] = pca.fit(sample).transform(rows)
        scores -= np.median(scores, axis=0)
    else:
        # A few far rows must not set the axes, so none counts for more than most others.
        centre = np.median(sample[::10], axis=0)
        sample -= centre
        sizes = np.abs(sample).max(axis=1)
        limit = np.quantile(sizes, 0.95, method="lower") or 1.0
        pca.fit(sample / np.maximum(sizes, limit)[:, None])
        design = DenseDesign(rows, threads, centre)
        scores[:, :count] = design.product(pca.components_, np.zeros(count))
    unit = np.quantile(np.abs(scores[:, 0]), 0.7, method="lower") or np.abs(scores).max() or 1.0
    scores /= unit
    # Far rows keep their order but come close, since no schedule could fetch them in time.
    is_far = np.abs(scores) > FARTHEST
    scores[is_far] = np.sign(scores[is_far]) * (
        FARTHEST + np.log(np.abs(scores[is_far]) / FARTHEST)
    )
    return scores
