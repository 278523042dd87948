"""Proximal Newton steps for many models at once.

The models of a fold lie at neighbouring strengths, so one Hessian serves them all, and the models
of all folds share each pass over the rows.
"""

from dataclasses import dataclass

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml.linear._path.folds import Fits, Folds
from pyml.linear._path.tracer import UnitPenalty
from pyml.linear._problem.curvature import Mask

MAX_STEPS, STEPS_PER_HESSIAN = 60, 4  # most models take three steps, and those in trouble twenty
TOLERANCE = 1e-7  # of the objective, which leaves the held-out loss about five digits
ROUNDING = 1e-13  # of the objective
# The loss of a wild row fades long before its curvature does, and until then steps gain next to
# nothing. They still move its score, by far more than this share of the scores' noise.
SETTLED_MOVE = 0.02


@dataclass(frozen=True)
class Newton:
    """`masks` holds, for each fold, the entries of theta that may move.

    `extents` bounds the size of the values in each column.
    """

    folds: Folds
    penalty: UnitPenalty
    masks: Mask
    extents: Floats

    def minimize(self, fits: Fits, strengths: Floats) -> bool:
        """Move the fits, which are sorted by fold, to their minima. Tells whether all got there."""
        null, is_exact = self.folds.problem.null, self.folds.problem.loss.is_quadratic
        settled_move = SETTLED_MOVE * np.max(null.unit) / np.sqrt(null.curvature)
        values = fits.training_losses + self.penalty.values(fits.thetas, strengths)
        pending, lengths = np.arange(len(values)), np.ones(len(values))
        for step in range(MAX_STEPS):
            current, own = fits.take(pending), strengths[pending]
            # After the first step the models have spread out, and the middle one serves best.
            if step == 0 or step % STEPS_PER_HESSIAN == 1:
                hessians = self._hessians(current)
            targets = self._targets(current, own, hessians)
            if is_exact:
                fits.put(pending, self.folds.evaluate(targets, fits.folds))
                return True
            moves = targets - current.thetas
            # fall = -(gradient'move + the penalty's rise), at most twice what the step gains
            rises = self.penalty.values(targets, own) - self.penalty.values(current.thetas, own)
            falls = -(current.gradients * moves).sum(axis=(1, 2)) - rises
            goes_on = falls > TOLERANCE * np.abs(values[pending])
            goes_on |= (np.abs(moves) * self.extents).max(axis=(1, 2)) > settled_move
            if not goes_on.any():
                return True
            pending = pending[goes_on]
            thetas = current.thetas[goes_on] + lengths[pending, None, None] * moves[goes_on]
            trials = self.folds.evaluate(thetas, fits.folds[pending])
            reached = trials.training_losses + self.penalty.values(thetas, strengths[pending])
            has_fallen = reached <= values[pending] + ROUNDING * np.abs(values[pending])
            fits.put(pending[has_fallen], trials.take(np.flatnonzero(has_fallen)))
            values[pending[has_fallen]] = reached[has_fallen]
            lengths[pending] = np.minimum(lengths[pending] * np.where(has_fallen, 2, 0.25), 1)
        return False

    def _parts(self, fold: int) -> list[Mask]:
        """The fold's mask, or one for each output if they are independent."""
        mask = self.masks[fold]
        if self.folds.problem.loss.is_coupled:
            return [mask] if mask.any() else []
        outputs = np.arange(len(mask))[:, None]
        return [mask & (outputs == k) for k in np.flatnonzero(mask.any(axis=1))]

    def _hessians(self, fits: Fits) -> dict[int, list[Floats]]:
        """By fold, at its middle model."""
        runs = {fold: models for fold, models in _by_fold(fits) if self.masks[fold].any()}
        middle = fits.take(
            np.array([models[len(models) // 2] for models in runs.values()], np.intp)
        )
        found = self.folds.hessians(middle.thetas, middle.folds, list(map(self._parts, runs)))
        return dict(zip(runs, found, strict=True))

    def _targets(self, fits: Fits, strengths: Floats, hessians: dict[int, list[Floats]]) -> Floats:
        """The minimum of each model's quadratic, whose linear term is gradient - H theta."""
        targets = fits.thetas.copy()

        def solve_fold(run: tuple[int, Indices]) -> None:
            fold, models = run
            own = slice(models[0], models[-1] + 1)
            for mask, hessian in zip(self._parts(fold), hessians.get(fold, []), strict=True):
                thetas = fits.thetas[own, mask]
                linear = fits.gradients[own, mask] - thetas @ hessian
                targets[own, mask] = self.penalty.minimize(
                    hessian, linear, strengths[own], mask, thetas[0]
                )

        map_in_threads(solve_fold, _by_fold(fits), self.folds.problem.threads)
        return targets


def _by_fold(fits: Fits) -> list[tuple[int, Indices]]:
    return [(fold, np.flatnonzero(fits.folds == fold)) for fold in np.unique(fits.folds).tolist()]
