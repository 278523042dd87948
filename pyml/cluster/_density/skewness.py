"""Tells rows that could be a sample of one plain hill from those that could not.

Groups that overlap in several columns leave no gap to find, but they make the table lopsided.
"""

import numpy as np
from scipy import special, stats

from pyml._core.arrays import Floats, Matrix

MOST_ROWS = 500  # more would show departures that are too slight to matter
MOST_AXES = 6  # groups show in the leading axes, and further ones only add chance terms
SIGNIFICANCE = 1e-4  # strict, since the chi-squared law is only a limit
FLAT_AXIS = 0.25  # of the longest axis; a shorter one may hold only the errors of the ranks


def is_skewed(rows: Matrix, are_directions: bool) -> bool:
    """Mardia's test of skewness (1970), for what the skew of single columns does not explain."""
    sample = rows[:: len(rows) // MOST_ROWS + 1].astype(np.float64)
    if are_directions:  # a hill on a sphere bends away along its mean, which is no skew of its own
        pole = sample.mean(axis=0)
        sample -= np.outer(sample @ pole, pole) / (pole @ pole or 1)
    else:  # normal scores
        sample = special.ndtri(stats.rankdata(sample, axis=0) / (len(sample) + 1))
    whitened = _whitened(sample)
    n_rows, n_axes = whitened.shape
    if not n_axes:
        return False
    # n / 6 * the sum of the squared third moments is chi-squared, with a term for each distinct one
    moments = np.einsum("ij,ik,il->jkl", whitened, whitened, whitened) / n_rows
    chance = special.chdtrc(special.comb(n_axes + 2, 3), n_rows / 6 * np.square(moments).sum())
    return bool(chance < SIGNIFICANCE)


def _whitened(X: Floats) -> Floats:
    """The leading principal components, each of variance 1."""
    components, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    n_axes = min(MOST_AXES, int(np.count_nonzero(lengths > FLAT_AXIS * lengths[0])))
    whitened: Floats = components[:, :n_axes] * np.sqrt(len(X))
    return whitened
