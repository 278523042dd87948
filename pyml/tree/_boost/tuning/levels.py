"""Describes the levels of categories by numbers: their effect on the target, and their count.

Splits on an effect pool similar levels from the root on, which a level's own splits cannot do.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.tree._boost.task import Task
from pyml.tree._boost.tuning.study import free_columns, working_residuals
from pyml.tree._features import LevelLookup

MIN_LEVELS = 3  # two levels have only one split
MIN_COUNTED_LEVELS = 10  # with fewer, a count is just another name for the level
N_PARTS = 5  # a row's effect comes from the rows of the other parts
PRIOR_ROWS = 0.1, 3.0  # the least and most rows' worth of pull toward no effect
MAX_OUTPUTS = 8  # with more classes, only the commonest get an effect of their own


# Two categories whose levels are taken together.
Cross = tuple[int, int]


@dataclass(frozen=True)
class LevelEncoder:
    """Holds what each of a task's rows adds to its level. Gaps are one more level, the last."""

    task: Task
    codes: dict[tuple[int, ...], Indices]  # of one category, or of a cross
    gradients: Floats
    curvatures: Floats
    outputs: Indices
    parts: Indices

    @classmethod
    def of(cls, task: Task, crosses: tuple[Cross, ...] = ()) -> Self:
        free, n_rows = set(free_columns(task).tolist()), task.labelled.n_rows
        singles = [(j,) for j, count in task.n_levels.items() if count >= MIN_LEVELS and j in free]
        codes = {columns: joint_codes(task, columns, task.rows) for columns in (*singles, *crosses)}
        codes = {columns: own for columns, own in codes.items() if np.bincount(own).max() > 1}
        if not codes:
            return cls(
                task, {}, np.empty(0), np.empty(0), np.empty(0, np.intp), np.empty(0, np.intp)
            )
        scores = task.labelled.scores(task.objective.start)
        gradients, curvatures = working_residuals(task, scores, slice(None))
        outputs = np.sort(np.argsort(-curvatures.sum(axis=0), kind="stable")[:MAX_OUTPUTS])
        # A subject's other rows would reveal a row's target as no new subject's rows can.
        groups = task.splitter.groups
        units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        order = np.random.default_rng([task.settings.seed, 1]).permutation(units.max() + 1)
        return cls(task, codes, gradients, curvatures, outputs, order[units] % N_PARTS)

    def encode(self, known: Indices) -> tuple[tuple[LevelLookup, ...], list[Floats]]:
        """The lookups that the `known` rows give, and their values for all of the task's rows.

        A known row gets an effect that was estimated without its own part of the rows.
        """
        lookups, features = [], []
        for (column, *others), codes in self.codes.items():
            partner, width = (others[0], self.task.n_levels[others[0]]) if others else (None, 1)
            size = self.task.n_levels[column] * width + 1
            counts = np.bincount(codes[known], minlength=size)
            # A level of one row joins the gaps, as an unseen one will. So the gaps' entry suits
            # both, and a model file does not give that row away.
            entries = np.where(counts > 1, np.arange(size), size - 1)
            counts[-1] = 0
            for output in self.outputs.tolist():
                effects, out_of_part = self._effects(entries[codes[known]], known, size, output)
                name = "effect" if self.gradients.shape[1] == 1 else f"effect_{output}"
                lookups.append(LevelLookup(column, effects[entries], name, partner, width))
                features.append(lookups[-1].values[codes])
                features[-1][known] = out_of_part
            if size > MIN_COUNTED_LEVELS and partner is None:
                lookups.append(LevelLookup(column, counts[entries].astype(float), "count"))
                features.append(lookups[-1].values[codes])
        return tuple(lookups), features

    def _effects(
        self, codes: Indices, rows: Indices, size: int, output: int
    ) -> tuple[Floats, Floats]:
        """effect = -sum(gradient) / (sum(curvature) + prior), for each level and for each row."""
        cells = codes * N_PARTS + self.parts[rows]
        terms = self.gradients[rows, output], self.curvatures[rows, output]
        by_part = np.array([np.bincount(cells, term, size * N_PARTS) for term in terms])
        by_part = by_part.reshape(2, size, N_PARTS)
        totals = by_part.sum(axis=2, keepdims=True)
        prior = _prior(totals[0, :, 0], totals[1, :, 0], *terms)
        whole, without = (-sums[0] / (sums[1] + prior) for sums in (totals, totals - by_part))
        return whole.ravel(), without.ravel()[cells]


def _prior(sums: Floats, masses: Floats, gradients: Floats, curvatures: Floats) -> float:
    """The variance within levels over that between them, as a one-way analysis estimates it."""
    n_rows, n_levels, mass = len(gradients), np.count_nonzero(masses), masses.sum()
    if not 1 < n_levels < n_rows:
        return 1.0
    explained = np.sum(sums[masses > 0] ** 2 / masses[masses > 0])
    row = mass / n_rows
    within = max(gradients @ gradients / row - explained, 0) / (n_rows - n_levels)
    between = (explained - (n_levels - 1) * within) / max(mass - masses @ masses / mass, row)
    in_rows = within / between / row if between > 0 else np.inf
    return float(row * np.clip(in_rows, *PRIOR_ROWS))


def joint_codes(task: Task, columns: tuple[int, ...], rows: Indices | None) -> Indices:
    """A number for each combination of levels, and one more for a gap or a later level."""
    sizes = [task.n_levels[column] for column in columns]
    levels = task.matrix.gather(np.array(columns, np.intp), rows)
    is_known = (levels < np.array(sizes)[:, None]).all(axis=0)
    if not is_known.any():  # a column of identifiers keeps no level at all
        return np.full(len(is_known), math.prod(sizes), np.intp)
    codes = np.ravel_multi_index(tuple(np.where(is_known, levels, 0).astype(np.intp)), sizes)
    return np.where(is_known, codes, math.prod(sizes))
