"""Follows the path on the few columns that are likely to matter, and checks it on all of them.

A sequential strong rule (Tibshirani et al., 2012) names each fold's working set for a batch of
strengths. One pass over X then tests every model of the batch for a weight that should leave zero.
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.linear._path.folds import Fits, Folds
from pyml.linear._path.newton import Newton
from pyml.linear._path.refits import RefitTracer
from pyml.linear._path.tracer import Stretch, UnitPenalty
from pyml.linear._problem.curvature import Mask

# A column is let in if its gradient is heading for this share of the strength. A lower share
# makes larger Hessians, and a higher one more checks that fail.
NEAR = 0.8
FEWEST_CANDIDATES = 128  # beyond that, a working set at most doubles at a time
COPIED_SHARE = 1 / 4  # of the columns; a copy of more would save little time, and cost memory
MAX_HESSIAN_PASSES = 150  # what a solver without Hessians spends on a batch of strengths


class ScreenedTracer:
    """Hands over to separate fits where Hessians grow too large, or Newton's method fails."""

    def __init__(self, folds: Folds, penalty: UnitPenalty) -> None:
        self.folds, self.penalty, self.problem = folds, penalty, folds.problem
        nulls = np.repeat(self.problem.theta()[None], len(folds), axis=0)
        self.last = folds.evaluate(nulls, np.arange(len(folds)))
        # The L1 strength of the last fits, and the rate at which their gradients moved with it
        self.lambda1, self.drift = 0.0, np.zeros(nulls.shape)
        self.successor: RefitTracer | None = None
        columns = self.problem.columns
        self.sizes = np.append(np.sqrt(self.problem.spread), 1)
        extents = columns.extent if columns.is_dense else self.sizes[:-1] * columns.n_rows**0.5
        self.extents = np.append(extents, 1)

    def advance(self, strengths: Floats) -> Stretch:
        if self.successor is None:
            if (fits := self._fit(strengths)) is not None:
                self._remember(fits, strengths[:, 0])
                return Stretch.of(fits, len(self.folds))
            self.successor = RefitTracer(self.folds, self.penalty, self.last.thetas)
        return self.successor.advance(strengths)

    def _fit(self, strengths: Floats) -> Fits | None:
        fits = self.last.take(np.repeat(self.last.folds, len(strengths)))
        own = np.tile(strengths, (len(self.folds), 1))
        masks, pending = self._working_sets(strengths[-1, 0]), np.arange(len(own))
        while len(pending):
            if not (self._is_affordable(masks) and self._solve(fits, pending, own[pending], masks)):
                return None
            pending = self._admit_violators(fits, pending, own[pending, 0], masks)
        return fits

    def _remember(self, fits: Fits, lambda1: Floats) -> None:
        earlier, self.last = (
            self.last,
            fits.take(np.arange(1, len(self.folds) + 1) * len(lambda1) - 1),
        )
        if lambda1[-1] < self.lambda1:
            self.drift = (self.last.gradients - earlier.gradients) / (lambda1[-1] - self.lambda1)
        self.lambda1 = lambda1[-1]

    def _working_sets(self, lambda1: float) -> Mask:
        """For each fold, the entries of theta that are not zero or may leave it by this strength."""
        regularizer, thresholds = self.penalty.regularizer, lambda1 * self.penalty.factors[0]
        masks: Mask = (self.last.thetas != 0) | ((thresholds == 0) & (not regularizer.positive))
        masks[..., -1] = self.problem.fit_intercept
        expected = self.last.gradients + self.drift * (lambda1 - self.lambda1)
        pulls = np.maximum(regularizer.pull(expected), regularizer.pull(self.last.gradients))
        for mask, pull in zip(masks, pulls, strict=True):
            self._admit(mask, pull - NEAR * thresholds)
        return masks

    def _admit(self, mask: Mask, excess: Floats) -> None:
        """Add the weights of the largest positive excess."""
        outputs, columns = np.nonzero((excess[:, :-1] > 0) & ~mask[:, :-1])
        room = max(FEWEST_CANDIDATES, int(mask.sum()))
        ranks = excess[outputs, columns] / np.maximum(self.sizes[columns], 1e-300)
        best = np.argsort(-ranks, kind="stable")[:room]
        mask[outputs[best], columns[best]] = True

    def _admit_violators(
        self, fits: Fits, models: Indices, lambda1: Floats, masks: Mask
    ) -> Indices:
        """Widen the working sets of the models that are not optimal, and return those models."""
        pull, factors = self.penalty.regularizer.pull, self.penalty.factors[0]
        failed, excesses = [], {}
        for model, strength in zip(models, lambda1, strict=True):
            fold, pulls = fits.folds[model], pull(fits.gradients[model])
            if ((pulls > strength * factors) & ~masks[fold])[:, :-1].any():
                failed.append(model)
                excess = pulls - (1 + NEAR) / 2 * strength * factors
                excesses[fold] = np.maximum(excesses.get(fold, excess), excess)
        for fold, excess in excesses.items():
            self._admit(masks[fold], excess)
        return np.array(failed, np.intp)

    def _solve(self, fits: Fits, models: Indices, strengths: Floats, masks: Mask) -> bool:
        """Minimise some of the fits within the masks, and find their gradients in all columns."""
        is_used = masks[np.unique(fits.folds[models])].any(axis=(0, 1))
        is_used[[0, -1]] = True  # a design needs a column
        entries = np.flatnonzero(is_used)
        if len(entries) > COPIED_SHARE * len(is_used):
            found = fits.take(models)
            has_converged = Newton(self.folds, self.penalty, masks, self.extents).minimize(
                found, strengths
            )
            fits.put(models, found)
            return has_converged
        narrow, found = self.folds.narrowed(entries[:-1]), fits.take(models, entries)
        newton = Newton(
            narrow, self.penalty.narrowed(entries), masks[..., entries], self.extents[entries]
        )
        if not newton.minimize(found, strengths):
            return False
        fits.put(models, found, entries)
        fits.gradients[models] = narrow.whole_gradients(found.thetas, found.folds)
        return True

    def _is_affordable(self, masks: Mask) -> bool:
        problem, sizes = self.problem, masks.sum(axis=2, dtype=np.float64)
        if problem.loss.is_coupled:
            lengths = sizes = sizes.sum(axis=1, keepdims=True)
        else:
            lengths = np.minimum(sizes, problem.row_length)
        cost = (problem.columns.n_rows * lengths**2 / 2 + sizes**3).sum(axis=1).max()
        fits_memory = (sizes**2).sum() <= self.folds.spare_values
        return bool(fits_memory and cost <= MAX_HESSIAN_PASSES * problem.pass_cost)
