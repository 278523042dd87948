"""The textbook prediction interval of least squares.

    prediction +- t * s * sqrt(1 + h),    s^2 = (mean squared error) * n / (n - df)

Here h is the new row's leverage, and df counts the weights that the rows have determined.
"""

from typing import Annotated, Self

import numpy as np
from scipy import special

from pyml._core.arrays import Floats
from pyml._moments.sufficient import SufficientStatistics
from pyml._state import Record, record
from pyml.linear._inference.sandwich import InverseRoot
from pyml.linear._problem.curvature import Mask

MAX_FACTORED = 2048  # columns, which take about a second
AMPLE_ROWS = 1000  # for each weight, so that counting it in full changes the width by 0.1%


@record("linear.error_variance")
class ErrorVariance(Record):
    """By target: s^2, its degrees of freedom, and the mean leverage of new rows."""

    variances: Annotated[Floats, "float[k]"]
    degrees_of_freedom: Annotated[Floats, "positive[k]"]
    mean_leverages: Annotated[Floats, "finite[k]"]

    @classmethod
    def of(
        cls,
        statistics: SufficientStatistics,
        coef: Floats,
        intercept: Floats | None,
        ridges: Floats,
        threads: int,
    ) -> Self | None:
        """None if the weights leave no row to spare."""
        n_rows, gram = statistics.n_rows, statistics.second_moments(intercept is not None)
        counts = np.array([_count(gram, own != 0, ridges, n_rows, threads) for own in coef])
        counts = np.minimum(counts, statistics.triangle.rank + (intercept is None))
        counts = counts + (intercept is not None)
        if (counts > n_rows - 1).any():
            return None
        errors = statistics.squared_errors(coef, 0 * counts if intercept is None else intercept)
        spare = (n_rows - counts).astype(np.float64)
        return cls(errors * n_rows / spare, spare, counts / spare)

    def half_widths(self, coverage: float, leverages: Floats | None) -> Floats:
        """For rows of these leverages, or else for a typical one."""
        quantiles = special.stdtrit(self.degrees_of_freedom, (1 + coverage) / 2)
        spread = 1 + (self.mean_leverages if leverages is None else leverages[:, None])
        widths: Floats = quantiles * np.sqrt(self.variances * spread)
        return widths


def _count(gram: Floats, is_used: Mask, ridges: Floats, n_rows: int, threads: int) -> float:
    """df = trace(G (G + R)^-1) = rank - trace(R (G + R)^-1), over the columns in use."""
    used = np.flatnonzero(is_used)
    if not ridges[used].any() or len(used) > MAX_FACTORED or AMPLE_ROWS * len(used) < n_rows:
        return len(used)
    part = gram[used][:, used]
    chosen = np.append(np.ones(len(used), bool), False)[None]
    root = InverseRoot.of_matrix(part + np.diag(ridges[used]), chosen, np.zeros(len(used)), threads)
    return len(root.directions) - float(root.variances()[0] @ ridges[used])
