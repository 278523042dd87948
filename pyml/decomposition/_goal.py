"""What a fit must find, and how exactly."""

from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Matrix


class Goal(NamedTuple):
    """The leading axes about the mean, or about zero: `n_axes`, a `share` of variance, or all."""

    n_axes: int | None
    share: float
    centred: bool
    tol: float
    seed: int

    def most(self, n_rows: int, n_columns: int) -> int:
        """The most axes that can be needed."""
        return self.n_axes or min(n_rows, n_columns)

    def is_met_by(self, variances: Floats, total: float, n_rows: int, n_columns: int) -> bool:
        """Whether axes with these variances are enough."""
        if self.share:
            return count_reaching(variances, self.share * total) <= len(variances)
        return len(variances) >= self.most(n_rows, n_columns)


def count_reaching(variances: Floats, total: float) -> int:
    """How many of the first variances sum to `total`; one more than there are if none do."""
    return int(np.searchsorted(np.cumsum(variances), total * (1 - 1e-12))) + 1


class Precision(NamedTuple):
    """What sums of products in the type of the data can be trusted with.

    The shares keep variances right to about 1e-5 for float32, and to 1e-10 for float64.
    """

    rounding: float
    least_share: float  # of the variance of the columns that make up an axis
    least_ratio: float  # to the top variance, for eigenvalues that are found in float64
    residual: float  # of an iteration on a Gram matrix, as a share of the eigenvalue
    least_variance: float  # products near these two limits underflow or overflow
    most_variance: float

    @staticmethod
    def of(X: Matrix) -> "Precision":
        return SINGLE if X.dtype == np.float32 else DOUBLE


SINGLE = Precision(2.0**-23, 1e-2, 1e-9, 1e-5, 1e-24, 1e76)
DOUBLE = Precision(2.0**-52, 1e-5, 1e-6, 1e-10, 1e-250, 1e250)
