"""Proximal Newton steps for many models at once.

The models of a fold lie at neighbouring strengths, so one Hessian serves them all, and the models
of all folds share each pass over the rows.
"""

from dataclasses import dataclass

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml.linear._path.fold_block import threads_for
from pyml.linear._path.folds import Fits, Folds
from pyml.linear._path.hessians import Hessian, take_hessians
from pyml.linear._path.tracer import SOLVES_PER_MODEL, UnitPenalty
from pyml.linear._problem.curvature import Mask

MAX_STEPS, STEPS_PER_HESSIAN = 60, 4  # most models take three steps, and those in trouble twenty
TOLERANCE = 1e-7  # of the objective, which leaves the held-out loss about five digits
ROUNDING = 1e-13  # of the objective
# The loss of a wild row fades long before its curvature does, and until then steps gain next to
# nothing. They still move its score, by far more than this share of the scores' noise.
SETTLED_MOVE = 0.02


@dataclass(frozen=True)
class Newton:
    """Moves `fits`, which are sorted by fold, to their minima at their `strengths`.

    `masks` holds each fold's entries of theta that may move, and `hessians` those that are known
    in them. `extents` bounds the size of the values in each column.
    """

    folds: Folds
    penalty: UnitPenalty
    fits: Fits
    strengths: Floats
    masks: Mask
    hessians: dict[int, list[Hessian]]
    extents: Floats

    def minimize(self) -> bool:
        """Tells whether all got there."""
        problem, fits = self.folds.problem, self.fits
        settled_move = SETTLED_MOVE * np.max(problem.null.unit) / np.sqrt(problem.null.curvature)
        pending, lengths = np.arange(len(fits.folds)), np.ones(len(fits.folds))
        self._take_hessians(pending[~np.isin(fits.folds, list(self.hessians))])
        for step in range(1, MAX_STEPS):
            current, strengths = fits.take(pending), self.strengths[pending]
            targets = self._targets(current, strengths)
            if problem.loss.is_quadratic:
                fits.put(pending, self.folds.evaluate(targets, fits.folds))
                return True
            moves = targets - current.thetas
            before, after = (self.penalty.values(t, strengths) for t in (current.thetas, targets))
            # fall = -(gradient'move + the penalty's rise), at most twice what the step gains
            falls = before - after - (current.gradients * moves).sum(axis=(1, 2))
            goes_on = falls > TOLERANCE * np.abs(current.training_losses + before)
            goes_on |= (np.abs(moves) * self.extents).max(axis=(1, 2)) > settled_move
            if not goes_on.any():
                return True
            pending = pending[goes_on]
            trials = current.thetas[goes_on] + lengths[pending, None, None] * moves[goes_on]
            has_fallen = self.try_thetas(pending, trials)
            lengths[pending] = np.minimum(lengths[pending] * np.where(has_fallen, 2, 0.25), 1)
            if step % STEPS_PER_HESSIAN == 0:
                self._take_hessians(pending)
        return False

    def try_thetas(self, models: Indices, thetas: Floats) -> Mask:
        """Move some models to these thetas where that lowers their objective, and tell where."""
        fits, strengths = self.fits, self.strengths[models]
        trials = self.folds.evaluate(thetas, fits.folds[models])
        before = fits.training_losses[models] + self.penalty.values(fits.thetas[models], strengths)
        with np.errstate(over="ignore"):
            after = trials.training_losses + self.penalty.values(thetas, strengths)
        has_fallen: Mask = after <= before + ROUNDING * np.abs(before)
        has_fallen &= np.isfinite(trials.gradients).all(axis=(1, 2))  # on the domain's very edge
        fits.put(models[has_fallen], trials.take(np.flatnonzero(has_fallen)))
        return has_fallen

    def borrow_hessians(self) -> None:
        """Let all folds, whose masks are equal, begin with the Hessians of the last."""
        folds = self.fits.folds
        self._take_hessians(np.flatnonzero(folds == folds[-1]))
        self.hessians.update(dict.fromkeys(folds.tolist(), self.hessians[folds[-1]]))

    def _take_hessians(self, models: Indices) -> None:
        """At the middle one of each fold's models."""
        if len(models):
            middles = [(run.start + run.stop) // 2 for run in _runs(self.fits.folds[models])]
            self.hessians.update(
                take_hessians(self.folds, self.fits.take(models[middles]), self.masks)
            )

    def _targets(self, fits: Fits, strengths: Floats) -> Floats:
        """The minimum of each model's quadratic, whose linear term is gradient - H theta."""
        targets = fits.thetas.copy()

        def solve_fold(run: slice) -> None:
            for outputs, columns, matrix, _ in self.hessians[fits.folds[run.start]]:
                thetas = fits.thetas[run, outputs, columns]
                linear = fits.gradients[run, outputs, columns] - thetas @ matrix
                targets[run, outputs, columns] = self.penalty.minimize(
                    matrix, linear, strengths[run], columns, thetas[0]
                )

        work = np.count_nonzero(fits.thetas) * self.masks[-1].sum() * SOLVES_PER_MODEL
        map_in_threads(solve_fold, _runs(fits.folds), threads_for(work, self.folds.problem.threads))
        return targets


def _runs(folds: Indices) -> list[slice]:
    """Where each fold's models lie."""
    starts = np.flatnonzero(np.diff(folds, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(folds)]))
