"""Former names, until their last users have moved."""

from pyml._core.arrays import Floats
from pyml._source import ColumnSummary as Columns

__all__ = ["Columns", "pooled_variance"]


def pooled_variance(first: Floats, second: Floats, share: Floats | float, gap: Floats) -> Floats:
    return (1 - share) * (first + share * gap**2) + share * second
