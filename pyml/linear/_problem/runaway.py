"""Finds a column whose weight can lower the loss for ever, without solving anything.

A word that occurs in one class only is such a column. Wide data have thousands, and a solver would
take thousands of steps to show it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._loss import Loss
from pyml.linear._problem.row_block import RowBlock
from pyml.linear._problem.row_problem import RowProblem

FAR = 30.0  # at this distance a loss with an exponential tail still has a slope, of 1e-13


def has_runaway_column(problem: RowProblem) -> bool:
    """Whether one weight can move some scores down a tail of the loss, and all others nowhere."""
    return not problem.loss.is_quadratic and bool(len(runaway_columns(problem)))


def runaway_columns(problem: RowProblem) -> Indices:
    """The columns that have such a weight."""
    n_against_rise, n_against_fall = problem.total(_count_opposed, problem.null.scores)
    return np.flatnonzero(((n_against_rise == 0) != (n_against_fall == 0)).any(axis=1))


def _count_opposed(block: RowBlock, null: Floats) -> Floats:
    """For each weight, some of the rows that oppose its rise, and of those that oppose its fall."""
    loss, y = block.loss, block.rows.y
    stops = _stops(loss, np.arange(loss.n_classes), null)[:, y] if loss.n_classes else None
    counts = np.zeros((2, block.design.n_columns, len(null)))
    for rows, part in block.sparse_slices():
        own = _stops(loss, y[rows], null) if stops is None else stops[:, rows]
        up, down = (block.weighted(stop, rows) for stop in own)
        positive, negative = (part > 0).T, (part < 0).T
        counts += [positive @ up + negative @ down, positive @ down + negative @ up]
        if counts.all():
            break
    return counts


def _stops(loss: Loss, y: NDArray[Any], null: Floats) -> Floats:
    """1 for each score whose loss has no falling tail on the way up; then on the way down."""
    stops = np.empty((2, len(y), len(null)))
    for k, axis in enumerate(np.eye(len(null))):
        for stop, sign in zip(stops, (1, -1), strict=True):
            with np.errstate(all="ignore"):
                slopes, bends = loss.derivatives(y, np.tile(null + sign * FAR * axis, (len(y), 1)))
                # Along exp(-score), the curvature is as large as the slope.
                ratio = bends[:, k] / (-sign * slopes[:, k])
            stop[:, k] = ~((ratio > 0.5) & (ratio < 2))
    return stops
