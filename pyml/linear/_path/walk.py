"""Walks one strength down from where it holds every weight, until going on cannot help.

All strengths derive from the loss's gradient and curvature, so they follow the target's units.
"""

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats
from pyml.linear._path.folds import Folds
from pyml.linear._path.record import PenaltyPath
from pyml.linear._path.tracer import Stretch, Tracer, UnitPenalty

L1, L2 = 0, 1
# The lasso's first grid is the field's usual one. Beyond it, the loss moves slowly.
N_L1_STRENGTHS, L1_RANGE, L1_EXTENSION = 100, 100.0, 10 ** (1 / 12)
L2_STEP = 10 ** (1 / 4)  # a ridge shrinks smoothly, so half this step changes little
# The ridges start where they leave every weight under a thousandth of its size, and reach at least
# where they take a tenth off a typical one.
STRONG_RIDGES, WEAKEST_RIDGE = (1000, 100, 16, 5, 2), 0.1
# Strengths that are fitted together, over which working sets and Hessians change little
L1_BATCH, L2_BATCH, EXTENSION_BATCH = 8, 3, 2
MAX_EXTENSIONS = 300  # batches, which span 50 decades
NEAR_END = 1.15  # the least loss counts as found once the strength is this many times weaker
NEGLIGIBLE_GAIN, ROUNDING = 1e-6, 1e-14  # of the training loss, and of the null model's
# Among p columns of noise the largest squared z-score is near 2 log p, and seldom this far above.
CHANCE_MARGIN = 10.0
# A wild value in a held-out row punishes any weight on its column, and would leave the null model
# the best. Its fold does this much worse than the null model at the strength that suits the others,
# and has this share of the null model's whole loss. Overfitting comes nowhere near.
SPOILT_RATIO, SPOILT_SHARE = 3.0, 0.6


class Walk:
    """The path of one strength, which is `varied`, while the other stays `fixed`."""

    def __init__(
        self, folds: Folds, penalty: UnitPenalty, tracer: Tracer, varied: int, fixed: float
    ):
        self.folds, self.problem, self.penalty = folds, folds.problem, penalty
        self.tracer, self.varied, self.fixed = tracer, varied, fixed
        self.factors = penalty.factors[varied, :-1]
        self.is_held = (self.factors > 0) & (self.problem.spread > 0)
        self.strengths: list[float] = []
        self.losses: list[Floats] = []
        self.coefs: list[sparse.csr_array] = []
        self.intercepts: list[Floats] = []

    def run(self) -> PenaltyPath:
        """The path, on which the least loss is chosen."""
        if self.varied == L1:
            grid, batch, step = self._lasso_grid(), L1_BATCH, L1_EXTENSION
        else:
            grid, batch, step = ridge_grid(self.folds, self.penalty), L2_BATCH, L2_STEP
        batch = min(batch, self.folds.affordable_strengths)
        for start in range(0, len(grid), batch):
            last = self._visit(grid[start : start + batch])
        for _ in range(MAX_EXTENSIONS):
            if not self._should_extend(last):
                break
            last = self._visit(
                self.strengths[-1] / step ** np.arange(1, min(EXTENSION_BATCH, batch) + 1)
            )
        return self._path()

    def at(self, strength: float) -> PenaltyPath:
        """The path of this one strength."""
        self._visit(np.array([strength]))
        return self._path()

    def _path(self) -> PenaltyPath:
        (loss, error), coef = self._mean_and_error(), sparse.vstack(self.coefs, "csr")
        lambda1, lambda2 = self._pairs(np.array(self.strengths)).T.copy()
        return PenaltyPath(
            lambda1,
            lambda2,
            loss,
            error,
            np.vstack(self.losses),
            np.diff(coef.indptr).astype(np.intp),
            np.vstack(self.intercepts),
            int(loss.argmin()),
            coef,
        )

    def _pairs(self, strengths: Floats) -> Floats:
        pairs = np.full((len(strengths), 2), self.fixed)
        pairs[:, self.varied] = strengths
        return pairs

    def _lasso_grid(self) -> Floats:
        """From the least strength that keeps every penalised weight at zero."""
        null, held = self.problem.null, self.is_held
        # By Cauchy-Schwarz, no gradient exceeds its column's size times that of the rows' slopes.
        sizes = np.sqrt(self.problem.spread[held] * null.curvature) * np.max(null.unit)
        beyond = L1_RANGE * float(np.max(sizes / self.factors[held], initial=0)) or 1.0
        gradient = self.tracer.advance(self._pairs(np.array([beyond]))).gradient[:, :-1]
        pulls = self.penalty.regularizer.pull(gradient)[:, held] / self.factors[held]
        top = float(np.max(pulls, initial=0))
        top = top * (1 + 1e-9) if top > ROUNDING * beyond else beyond / L1_RANGE
        return top * np.geomspace(1, 1 / L1_RANGE, N_L1_STRENGTHS)

    def _visit(self, strengths: Floats) -> Stretch:
        stretch = self.tracer.advance(self._pairs(strengths))
        losses = stretch.held_out_losses
        self.strengths += strengths.tolist()
        self.losses.append(np.where(np.isnan(losses), np.inf, losses))
        self.coefs.append(_compressed(stretch.thetas[..., :-1].reshape(len(strengths), -1)))
        self.intercepts.append(self.problem.intercept(stretch.thetas))
        return stretch

    def _mean_and_error(self) -> tuple[Floats, Floats]:
        """Of the held-out loss at each strength, over the folds that no wild row has spoilt."""
        losses, shares = np.vstack(self.losses), self.folds.held_out_shares
        null, usual = losses[0], losses[np.median(losses, axis=1).argmin()]
        is_sound = (usual <= SPOILT_RATIO * null) | (shares * usual <= SPOILT_SHARE * shares @ null)
        if 2 * is_sound.sum() > len(shares):
            losses, shares = losses[:, is_sound], shares[is_sound] / shares[is_sound].sum()
        mean = losses @ shares
        with np.errstate(all="ignore"):
            ratios = np.nan_to_num(losses / mean[:, None] - 1)  # squares of losses could overflow
            variance = ratios**2 @ shares / max(len(shares) - 1, 1)
            return mean, np.where(np.isfinite(mean), np.abs(mean) * np.sqrt(variance), np.inf)

    def _should_extend(self, last: Stretch) -> bool:
        """While the least loss lies at the end, or a column with a clear effect is still held back.

        The second happens to columns in small units, long after the large ones have been fitted.
        """
        problem, gains, loss = self.problem, self._gains(last), abs(last.training_loss)
        if not gains.sum() > NEGLIGIBLE_GAIN * loss + ROUNDING * np.sum(problem.null.unit**2):
            return False
        best = self.strengths[self._mean_and_error()[0].argmin()]
        chance = (2 * np.log(gains.size) + CHANCE_MARGIN) * loss / problem.columns.n_counted
        return bool(best < NEAR_END * self.strengths[-1] or gains.max() > chance)

    def _gains(self, last: Stretch) -> Floats:
        """What the training loss would gain if one weight were freed: pull^2 / (2 curvature)."""
        null, held, pull = self.problem.null, self.is_held, self.penalty.regularizer.pull
        gradient, coef = last.gradient[:, :-1][:, held], last.thetas[-1, :, :-1][:, held]
        sizes = np.sqrt(self.problem.spread[held] * null.curvature)
        # What the fixed strength takes up of the gradient stays taken up. So does what exceeds the
        # most that the varied one can exert, which the edge of the loss's domain holds.
        fixed = self.fixed * self.penalty.factors[1 - self.varied, :-1][held]
        most = self.strengths[-1] * self.factors[held]
        if self.varied == L1:
            pulls = pull(gradient + fixed * coef)
        else:
            pulls = pull(gradient) - fixed
            most = most * np.maximum(np.abs(coef), np.max(null.unit) / sizes)
        gains: Floats = (np.clip(pulls, 0, most) / sizes) ** 2 / 2
        return gains


def _compressed(coef: Floats) -> sparse.csr_array:
    """Several times quicker than SciPy's own conversion."""
    cells = np.flatnonzero(coef != 0)
    starts = cells.searchsorted(np.arange(len(coef) + 1) * coef.shape[1])
    rows, columns = np.divmod(cells, coef.shape[1])
    return sparse.csr_array((coef[rows, columns], columns, starts), coef.shape)


def ridge_scales(folds: Folds, penalty: UnitPenalty) -> Floats:
    """For each penalised column, the lambda2 that would halve its weight if it stood alone."""
    problem, factors = folds.problem, penalty.factors[L2, :-1]
    is_held = (factors > 0) & (problem.spread > 0)
    scales: Floats = problem.null.curvature * problem.spread[is_held] / factors[is_held]
    return scales if is_held.any() else np.ones(1)


def ridge_grid(folds: Folds, penalty: UnitPenalty) -> Floats:
    """No direction is more curved than all columns together."""
    scales = ridge_scales(folds, penalty)
    n_steps = np.log(scales.sum() / (WEAKEST_RIDGE * np.median(scales))) / np.log(L2_STEP)
    grid: Floats = scales.sum() * np.append(STRONG_RIDGES, L2_STEP ** -np.arange(n_steps + 1))
    return grid
