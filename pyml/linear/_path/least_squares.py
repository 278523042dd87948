"""Least squares on tall data: one pass gives all that the folds' fits and losses need."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._linalg import DenseDesign
from pyml._source import add
from pyml.linear._path.assignment import HELD_OUT, TRAINING, Counts
from pyml.linear._path.fold_block import FoldBlock, slices_of, threads_for
from pyml.linear._path.folds import Folds
from pyml.linear._path.tracer import SOLVES_PER_MODEL, Stretch, UnitPenalty

GATHERED_VALUES = 2**18  # 2 MB of a fold's rows, which are still in cache when they are multiplied


class FoldMoments(NamedTuple):
    """For each fold, the mean of b b' over its rows, where b = (x - centre, 1, y - origin)."""

    training: Floats
    held_out: Floats

    @classmethod
    def of(cls, folds: Folds) -> Self:
        n_folds = len(folds)
        held_out = folds.blocks.map(_sums, HELD_OUT, n_folds - 1).reduce(add)
        if folds.is_partition:
            # Taking a fold off the total instead would leave the rounding of its wild values.
            training = np.zeros((n_folds, *held_out.shape[1:]))
            np.cumsum(held_out, axis=0, out=training[1:])
            training[:-2] += np.cumsum(held_out[:0:-1], axis=0)[::-1]
        else:
            training = folds.blocks.map(_sums, TRAINING, n_folds).reduce(add)
        totals = folds.totals[..., None, None]
        return cls(training / totals[TRAINING], held_out / totals[HELD_OUT, :-1])


class MomentTracer:
    """Never reads the rows."""

    def __init__(self, folds: Folds, penalty: UnitPenalty, moments: FoldMoments) -> None:
        self.problem, self.penalty, self.moments = folds.problem, penalty, moments
        self.thetas = np.zeros((len(folds), *self.problem.shape))
        size = len(self.problem.centre) + self.problem.fit_intercept
        self.hessians = moments.training[:, :size, :size].copy()

    def advance(self, strengths: Floats) -> Stretch:
        training, held_out = self.moments
        work = SOLVES_PER_MODEL * len(strengths) * self.hessians.size
        threads = threads_for(work, self.problem.threads)
        *thetas, whole = map_in_threads(
            partial(self._fit, strengths), range(len(training)), threads
        )
        losses = np.column_stack(list(map(_losses, thetas, held_out)))
        width = whole.shape[2]
        gradient = whole[-1] @ training[-1, :width, :width] - training[-1, width:, :width]
        return Stretch(whole, losses, _losses(whole[-1:], training[-1])[0], gradient)

    def _fit(self, strengths: Floats, fold: int) -> Floats:
        hessian, starts = self.hessians[fold], self.thetas[fold]
        thetas, size = np.zeros((len(strengths), *starts.shape)), len(hessian)
        for k, cross in enumerate(self.moments.training[fold, starts.shape[1] :, :size]):
            thetas[:, k, :size] = self.penalty.minimize(
                hessian, -cross, strengths, np.arange(size), starts[k, :size]
            )
        self.thetas[fold] = thetas[-1]
        return thetas


def _losses(thetas: Floats, moments: Floats) -> Floats:
    """mean((a'theta - y)^2) / 2 = (theta'A theta - 2 theta'c + mean(y^2)) / 2, over all targets."""
    width = thetas.shape[2]
    pulls = (thetas.reshape(-1, width) @ moments[:width, :width]).reshape(thetas.shape)
    squares = (thetas * (pulls - 2 * moments[width:, :width])).sum(axis=(1, 2))
    losses: Floats = np.maximum(squares + moments[width:, width:].trace(), 0) / 2
    return losses


def _sums(block: FoldBlock, role: int, n_folds: int) -> Floats:
    """For each of the first folds, the weighted sum of b b' over its rows in this role."""
    design, y, weights = block.design, block.rows.y, block.rows.full_weights()
    width = design.n_columns + y.shape[1] + 1

    def sum_over(counts: Counts, rows: Indices) -> Floats:
        targets = DenseDesign(np.column_stack([np.ones(len(rows)), y[rows]]), 1)
        gram: Floats = design.take_rows(rows).gram(weights[rows] * counts[rows], targets)
        return gram[:-1, :-1]

    sums = np.zeros((n_folds, width, width))
    for fold, counts in enumerate(block.counts[role, :n_folds]):
        rows = np.flatnonzero(counts)
        # A part's own sums must not outweigh its values.
        slices = slices_of(design, max(GATHERED_VALUES, 8 * width**2), len(rows))
        parts = [rows[part] for part in slices]
        sums[fold] = sum(map_in_threads(partial(sum_over, counts), parts, design.threads))
    return sums
