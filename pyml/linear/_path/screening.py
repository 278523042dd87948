"""Follows the path on the few columns that are likely to matter, and checks it on all of them.

A sequential strong rule (Tibshirani et al., 2012) names each fold's working set for a batch of
strengths. One pass over X then tests every model of the batch for a weight that should leave zero.
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.linear._path.folds import Fits, Folds
from pyml.linear._path.hessians import Hessian, extend_hessians
from pyml.linear._path.newton import Newton
from pyml.linear._path.refits import RefitTracer
from pyml.linear._path.tracer import Stretch, UnitPenalty
from pyml.linear._problem.curvature import Mask

# A column is let in if its gradient is heading for this share of the strength. A lower share
# makes larger Hessians, and a higher one more checks that fail.
NEAR = 0.8
FEWEST_CANDIDATES = 200  # beyond that, a working set at most doubles at a time
COPIED_SHARE = 1 / 4  # of the columns; a copy of more would save little time, and cost memory
RIDGE_PASSES, LASSO_PASSES = 40, 150  # what separate fits spend on a batch of strengths
# With so many rows for each weight, and no row that has more than one such part of a column's
# variance, the folds' Hessians are within about a tenth of each other.
ALIKE_ROWS = 100
TINY = 1e-300


class ScreenedTracer:
    """Hands over to separate fits where Hessians grow too large, or Newton's method fails."""

    def __init__(self, folds: Folds, penalty: UnitPenalty) -> None:
        self.folds, self.penalty, self.problem = folds, penalty, folds.problem
        nulls = np.repeat(self.problem.theta()[None], len(folds), axis=0)
        # Each fold's fit at the end of the last batch and of the one before, and their strengths
        self.last = self.earlier = folds.evaluate(nulls, np.arange(len(folds)))
        self.ends: list[Floats] = []
        self.hessians: dict[int, list[Hessian]] = {}
        self.successor: RefitTracer | None = None
        columns = self.problem.columns
        self.sizes = np.append(np.sqrt(self.problem.spread), 1)
        extents = columns.extent if columns.is_dense else self.sizes[:-1] * columns.n_rows**0.5
        self.extents = np.append(extents, 1)
        least_rows = ALIKE_ROWS * np.prod(self.problem.shape)
        self.are_folds_alike = (
            not self.problem.loss.is_quadratic
            and columns.n_counted >= least_rows
            and (ALIKE_ROWS * extents**2 <= columns.n_counted * columns.variance).all()
        )
        can_extend = columns.is_dense and self.problem.loss.n_outputs == 1
        is_costly = columns.n_rows > FEWEST_CANDIDATES  # else a new Hessian is quicker
        self.keeps_hessians = can_extend and is_costly and not self.are_folds_alike

    def advance(self, strengths: Floats) -> Stretch:
        if self.successor is None:
            if (fits := self._fit(strengths)) is not None:
                lasts = np.arange(1, len(self.folds) + 1) * len(strengths) - 1
                self.earlier, self.last = self.last, fits.take(lasts)
                self.ends.append(strengths[-1])
                return Stretch.of(fits, len(self.folds))
            self.hessians.clear()
            self.successor = RefitTracer(self.folds, self.penalty, self.last.thetas)
        return self.successor.advance(strengths)

    def _fit(self, strengths: Floats) -> Fits | None:
        fits = self.last.take(np.repeat(self.last.folds, len(strengths)))
        own = np.tile(strengths, (len(self.folds), 1))
        masks, pending = self._working_sets(strengths[-1, 0]), np.arange(len(own))
        is_curved = not self.problem.loss.is_quadratic
        if is_curved:
            self.hessians.clear()
        extrapolates = is_curved and len(self.ends) > 1
        while len(pending):
            if not (
                self._is_affordable(masks)
                and self._solve(fits, pending, own[pending], masks, extrapolates)
            ):
                return None
            pending = self._admit_violators(fits, pending, own[pending, 0], masks)
            extrapolates = False
        return fits

    def _working_sets(self, lambda1: float) -> Mask:
        """By fold, the entries of theta that are not zero, or may leave it by this strength."""
        regularizer, thresholds = self.penalty.regularizer, lambda1 * self.penalty.factors[0]
        masks: Mask = (self.last.thetas != 0) | ((thresholds == 0) & (not regularizer.positive))
        masks[..., -1] = self.problem.fit_intercept
        expected = self.last.gradients
        if len(self.ends) > 1 and (span := self.ends[-1][0] - self.ends[-2][0]):
            # Between the points where weights enter or leave, gradients are linear in lambda1.
            ahead = (lambda1 - self.ends[-1][0]) / span
            expected = expected + ahead * (expected - self.earlier.gradients)
        for mask, pulls in zip(masks, regularizer.pull(expected), strict=True):
            self._admit(mask, pulls - NEAR * thresholds)
        if self.are_folds_alike:
            masks[:] = masks.any(axis=0)
        return masks

    def _admit(self, mask: Mask, excess: Floats) -> None:
        """Add the weights of the largest positive excess."""
        outputs, columns = np.nonzero((excess[:, :-1] > 0) & ~mask[:, :-1])
        ranks = excess[outputs, columns] / np.maximum(self.sizes[columns], TINY)
        # A lasso has no more weights than rows.
        room = max(min(FEWEST_CANDIDATES, self.problem.columns.n_counted), int(mask.sum()))
        best = np.argsort(-ranks, kind="stable")[:room]
        mask[outputs[best], columns[best]] = True

    def _admit_violators(
        self, fits: Fits, models: Indices, lambda1: Floats, masks: Mask
    ) -> Indices:
        """Widen the working sets of the models that are not optimal, and return those models."""
        pull, factors = self.penalty.regularizer.pull, self.penalty.factors[0]
        failed, excesses = [], dict[int, Floats]()
        for model, strength in zip(models, lambda1, strict=True):
            fold, pulls = fits.folds[model], pull(fits.gradients[model])
            if not masks[fold, :, :-1][(pulls > strength * factors)[:, :-1]].all():
                failed.append(model)
                excess = pulls - (1 + NEAR) / 2 * strength * factors
                excesses[fold] = np.maximum(excesses.get(fold, excess), excess)
        for fold, excess in excesses.items():
            self._admit(masks[fold], excess)
        return np.array(failed, np.intp)

    def _solve(
        self, fits: Fits, models: Indices, strengths: Floats, masks: Mask, extrapolates: bool
    ) -> bool:
        """Minimise some of the fits within the masks, and find their gradients in all columns."""
        involved, width = np.unique(fits.folds[models]).tolist(), masks.shape[2]
        is_used = masks[involved].any(axis=(0, 1))
        is_used[[0, -1]] = True  # a design needs a column
        is_narrow = width > 2 * FEWEST_CANDIDATES and is_used.sum() <= COPIED_SHARE * width
        entries = np.flatnonzero(is_used | (not is_narrow))
        folds = self.folds.narrowed(entries[:-1]) if is_narrow else self.folds
        found, masks = fits.take(models, entries), masks[..., entries]
        hessians = self._reusable_hessians(folds, involved, entries, masks)
        penalty, extents = self.penalty.narrowed(entries), self.extents[entries]
        newton = Newton(folds, penalty, found, strengths, masks, hessians, extents)
        if extrapolates:
            newton.try_thetas(models, self._extrapolated(found, strengths, entries))
        if self.are_folds_alike and (masks == masks[0]).all():
            newton.borrow_hessians()
        if not newton.minimize():
            return False
        if self.keeps_hessians:
            self.hessians |= {
                fold: [part.renumbered(entries, width) for part in parts]
                for fold, parts in hessians.items()
                if parts
            }
        if is_narrow:
            fits.gradients[models] = folds.whole_gradients(found.thetas, found.folds)
        fits.put(models, found, entries if is_narrow else None)
        return True

    def _reusable_hessians(
        self, folds: Folds, involved: list[int], entries: Indices, masks: Mask
    ) -> dict[int, list[Hessian]]:
        """Those that were kept for these folds, on the narrowed columns and in the new masks."""
        if not self.hessians:
            return {}
        positions = np.full(len(self.sizes), -1)
        positions[entries] = np.arange(len(entries))
        hessians = {
            fold: [self.hessians.pop(fold)[0].renumbered(positions, len(entries))]
            for fold in involved
            if fold in self.hessians and masks[fold].any()
        }
        extend_hessians(folds, hessians, masks)
        return hessians

    def _extrapolated(self, fits: Fits, strengths: Floats, entries: Indices) -> Floats:
        """Thetas on the line through the last two, by log strength. No weight passes zero."""
        before, last, *now = np.log(np.vstack([*self.ends[-2:], strengths]).clip(TINY)).sum(axis=1)
        ahead = (np.array(now) - last)[:, None, None] / (last - before)
        earlier = self.earlier.take(fits.folds, entries)
        thetas: Floats = fits.thetas + ahead * (fits.thetas - earlier.thetas)
        if strengths[:, 0].any() or self.penalty.regularizer.positive:
            thetas[..., :-1] *= np.sign(thetas[..., :-1]) == np.sign(fits.thetas[..., :-1])
        return thetas

    def _is_affordable(self, masks: Mask) -> bool:
        problem, sizes = self.problem, masks.sum(axis=2, dtype=np.float64)
        if problem.loss.is_coupled:
            lengths = sizes = sizes.sum(axis=1, keepdims=True)
        else:
            lengths = np.minimum(sizes, problem.row_length)
        n_rows = 0 if problem.loss.is_quadratic else problem.columns.n_rows  # its Hessian stays
        cost = (n_rows * lengths**2 / 2 + sizes**3 / 3).sum(axis=1).max()
        n_passes = RIDGE_PASSES if masks[..., :-1].all() else LASSO_PASSES
        fits_memory = (sizes**2).sum() <= self.folds.spare_values
        return bool(fits_memory and cost <= n_passes * problem.pass_cost)
