"""The design matrix of a booster's linear start: clipped numbers, gaps and common levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.tree._boost.task import Task
from pyml.tree._boost.tuning.levels import joint_codes
from pyml.tree._boost.tuning.spread import Spread
from pyml.tree._boost.tuning.study import free_columns
from pyml.tree._features import LinearTerm, soft_clip

# Deviations per unit of a numeric term. An indicator then steps as far as a balanced flag does, and
# the clip sets in near six deviations; three suited real tables as well, and linear ones worse.
UNIT = 2.0
MAX_LEVELS, MIN_LEVEL_ROWS = 32, 5  # rarer levels are left to the trees
# The fit decomposes a square matrix whose side is the lesser of the rows and the terms.
MAX_SIDE, MAX_CELLS = 600, 2**23
GAPS_PER_NEW_LEVEL = 10  # with fewer, over a tenth of the rows that get that effect have no gap


@dataclass(frozen=True)
class Design:
    """`matrix` has centred terms: each of `columns`, the gaps of some, and then the `levels`."""

    matrix: Floats
    means: Floats
    columns: Indices
    centres: Floats
    scales: Floats
    with_gaps: Indices  # positions in `columns`
    levels: dict[int, Indices]
    n_levels: dict[int, int]

    @classmethod
    def of(cls, task: Task) -> Self:
        """Of all rows of the task's matrix. The targets play no part, so folds can share it."""
        n_rows, free = task.matrix.n_rows, free_columns(task)
        room = min(MAX_CELLS // n_rows, MAX_CELLS if n_rows <= MAX_SIDE else MAX_SIDE)
        columns = _fullest(task, np.setdiff1d(free, list(task.n_levels)).astype(np.intp), room)
        cells = task.matrix.gather(columns, None).astype(np.float64)
        *_, centres, scales = Spread.of(cells)
        varies = scales > 0
        columns, cells = columns[varies], cells[varies]
        centres, scales = centres[varies], UNIT * np.minimum(scales[varies], 1e307)
        numbers, is_gap = soft_clip(cells.T, centres, scales).T, np.isnan(cells)
        with_gaps = np.flatnonzero(is_gap.sum(axis=1) >= MIN_LEVEL_ROWS)
        terms, levels = [np.nan_to_num(numbers), is_gap[with_gaps]], {}
        for column in np.intersect1d(free, list(task.n_levels)).astype(np.intp).tolist():
            codes = joint_codes(task, (column,), None)
            counts = np.bincount(codes, minlength=task.n_levels[column] + 1)
            # New levels would get the gaps' effect, and are about as common as those of one row.
            counts[-1] *= counts[-1] > GAPS_PER_NEW_LEVEL * np.sum(counts == 1)
            common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
            common = common[counts[common] >= MIN_LEVEL_ROWS]
            if len(common) and sum(map(len, terms)) < room:
                levels[column] = common
                terms.append(codes == common[:, None])
        matrix = np.ascontiguousarray(np.vstack(terms).T)
        means = np.average(matrix, 0, task.labelled.weights) if matrix.size else np.empty(0)
        return cls(
            matrix - means, means, columns, centres, scales, with_gaps, levels, task.n_levels
        )

    def term(self, coefficients: Floats) -> LinearTerm:
        """matrix @ coefficients, as a function of the columns."""
        sizes = [len(self.columns), len(self.with_gaps), *map(len, self.levels.values())]
        ends = np.cumsum(sizes)[:-1]
        slopes, of_gaps, *of_levels = np.split(coefficients, ends)
        means, gap_means, *level_means = np.split(coefficients * self.means[:, None], ends)
        gap_effects = np.zeros_like(slopes)
        gap_effects[self.with_gaps] = of_gaps
        means[self.with_gaps] += gap_means
        tables = {}
        for (column, common), own, mean in zip(
            self.levels.items(), of_levels, level_means, strict=True
        ):
            tables[column] = np.tile(-mean.sum(axis=0), (self.n_levels[column] + 1, 1))
            tables[column][common] += own
        return LinearTerm(
            self.columns, self.centres, self.scales, slopes, gap_effects, means, tables
        )


def _fullest(task: Task, columns: Indices, count: int) -> Indices:
    """Up to `count` of the columns: those with the fewest zeros, such as the commonest words."""
    if len(columns) <= count:
        return columns
    filled = np.asarray((task.matrix.data != 0).sum(axis=0)).ravel()[columns]
    return np.sort(columns[np.argsort(-filled, kind="stable")[:count]])
