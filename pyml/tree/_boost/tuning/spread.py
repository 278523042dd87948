"""Where the bulk of a column's values lies, whatever its units and its wildest values."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats

TAIL = 0.005  # the share of the values at each end that is pulled in


class Spread(NamedTuple):
    """For each column, the least value, mean and deviation once its tails are pulled in."""

    lows: Floats
    centres: Floats
    scales: Floats  # 0 if the column has fewer than two finite values

    @classmethod
    def of(cls, cells: Floats) -> Self:
        """From cells[column, row]."""
        is_finite = np.isfinite(cells)
        ordered = np.nan_to_num(np.sort(np.where(is_finite, cells, np.nan), axis=1), copy=False)
        counts, each = np.maximum(is_finite.sum(axis=1), 1), np.arange(len(cells))
        cut = (TAIL * counts).astype(np.intp)
        cut[ordered[each, cut] == ordered[each, counts - 1 - cut]] = 0  # a rare flag is all tail
        lows, highs = ordered[each, cut], ordered[each, counts - 1 - cut]
        # Shares of half the range cannot overflow, and do not depend on the column's origin.
        halves = highs / 2 - lows / 2
        shares = np.clip(ordered, lows[:, None], highs[:, None]) / 2 - lows[:, None] / 2
        shares /= np.where(halves > 0, halves, 1)[:, None]
        is_counted = np.arange(cells.shape[1]) < counts[:, None]
        means, deviations = shares.mean(1, where=is_counted), shares.std(1, where=is_counted)
        return cls(lows, lows * (1 - means) + highs * means, halves * (2 * deviations))
