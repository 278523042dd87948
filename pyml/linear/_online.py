"""Online learning for linear classifiers, in bounded memory.

The model remembers a weighted sample of past rows. When the sample is thinned, a quadratic `Anchor`
takes up the difference, so that the loss and its gradient at the current weights stay exact. What
is lost is curvature alone, which matters little once the weights have settled.
"""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Matrix
from pyml._linalg import CodedMatrix
from pyml._moments import column_moments
from pyml._state import Record, Sizes, record, within
from pyml._terms import Widening
from pyml.linear._problem import Anchor, Regularizer, RowBlock, RowProblem, Rows
from pyml.linear._protocols import Penalty
from pyml.linear._settings import Settings
from pyml.linear._solvers import Solution, Start, solve

# Thinning leaves 16 MB of values, within these bounds on the rows. It starts at twice as many.
MIN_KEPT_ROWS, MAX_KEPT_ROWS, KEPT_VALUES = 2_000, 10_000, 2**21
# The share of the dropped rows' curvature that always goes to the anchor. It keeps the objective
# bounded below where the sample alone is separable.
ANCHOR_SHARE = 0.02


@record("linear.online_memory")
class Memory(Record):
    """The weight of all rows so far, a sample of them, and the summed loss of the rest."""

    total_weight: float
    is_unseen: Annotated[NDArray[np.bool_], "bool[c]"]
    anchor: Anchor | None = None
    X: Annotated[Matrix, "matrix[n, d]"] | CodedMatrix | None = None
    codes: Annotated[Codes, "code[n]"] | None = None
    weights: Annotated[Floats, "finite[n]"] | None = None

    @classmethod
    def of_fit(cls, problem: RowProblem, solution: Solution, settings: Settings) -> Self:
        """After `fit`, which keeps no rows."""
        assert solution.gradient is not None
        total, theta = problem.columns.total_weight, solution.theta
        pull = np.zeros(theta.shape)
        settings.regularizer.add_smooth(theta, problem.centre, pull)
        stiffness = _mean_curvature(problem, theta) * _summed_squares(problem, problem.offset)
        value, gradient = total * solution.mean_loss, total * (solution.gradient - pull)
        anchor = _anchor_at(problem, problem.offset, theta, value, gradient, stiffness)
        return cls(total, np.zeros(problem.loss.n_classes, bool), anchor)

    @classmethod
    def from_format_1(cls, old: dict[str, Any], n_classes: int) -> Self:
        anchor, rows = old["anchor"], old["rows"] or {}
        if anchor is not None:
            parts = (anchor[name] for name in ("theta", "value", "gradient", "stiffness"))
            anchor = Anchor(anchor["frame"]["centre"], *parts)
        is_unseen = ~np.isin(np.arange(n_classes), rows.get("codes", ())) & (anchor is None)
        return cls(old["total_weight"], is_unseen, anchor, **rows)

    def is_sound(self, sizes: Sizes) -> bool:
        if self.X is None or self.codes is None or self.weights is None:
            has_rows = self.X is None and self.anchor is not None
        else:
            has_rows = within(self.codes, sizes["c"]) and self.weights.min() >= 0
            has_rows &= self.X.shape == (len(self.codes), sizes["d"])
        return has_rows and 0 < self.total_weight < np.inf

    def widened(self, widening: Widening) -> Self:
        """The new terms were zero in all rows so far, and so have neither slope nor curvature."""
        anchor = self.anchor
        if anchor is not None:
            arrays = anchor.centre, anchor.theta, anchor.gradient, anchor.stiffness
            centre, theta, gradient, stiffness = map(widening.padded, arrays)
            anchor = Anchor(centre, theta, anchor.value, gradient, stiffness)
        return replace(self, anchor=anchor, X=None if self.X is None else widening.rows(self.X))

    def with_batch(self, batch: Rows) -> Self:
        rows = Rows.joined([batch] if self.X is None else [self.rows, batch])
        totals = np.bincount(batch.y, batch.weights, len(self.is_unseen))
        total, is_unseen = self.total_weight + float(totals.sum()), self.is_unseen & (totals == 0)
        return type(self)(total, is_unseen, self.anchor, rows.X, rows.y, rows.weights)

    @property
    def rows(self) -> Rows:
        assert self.codes is not None
        return Rows(self.X, self.codes, self.weights)

    def training_rows(self) -> Rows:
        """A class that has yet to come gets half a row at the mean, or its odds would be zero."""
        rows, unseen = self.rows, np.flatnonzero(self.is_unseen).astype(np.int32)
        if not len(unseen):
            return rows
        weights = rows.full_weights()
        mean = column_moments(rows.X, weights, 1).mean.astype(rows.X.dtype)
        half = np.full(len(unseen), weights.sum() / np.count_nonzero(weights) / 2)
        X: Matrix = np.tile(mean, (len(unseen), 1))
        if isinstance(coded := rows.X, CodedMatrix):  # they hold no level
            codes = np.full((len(X), coded.codes.shape[1]), coded.n_columns, coded.codes.dtype)
            X = replace(coded, numbers=X[:, coded.positions], codes=codes)
        return Rows.joined([rows, Rows(X, unseen, half)])

    def solve(self, problem: RowProblem, settings: Settings, start: Start) -> Solution:
        """Minimise the objective of all rows so far, given the problem of the remembered ones.

        The solver's objective is that one divided by the remembered rows' share of the weight.
        """
        assert self.anchor is not None
        kept, penalty, options = (
            problem.columns.total_weight,
            settings.regularizer,
            settings.options,
        )
        share, anchor = kept / self.total_weight, self.anchor
        penalty = Regularizer(
            penalty.lambda1 / share,
            penalty.lambda2 / share,
            penalty.custom and _Scaled(penalty.custom, 1 / share),
            replace(
                anchor,
                value=anchor.value / kept,
                gradient=anchor.gradient / kept,
                stiffness=anchor.stiffness / kept,
            ),
            penalty.positive,
        )
        if options.learning_rate is not None:
            options = options._replace(learning_rate=options.learning_rate * share)
        solution = solve(problem, penalty, start, options)
        history = solution.history and replace(solution.history, loss=solution.history.loss * share)
        return solution._replace(objective=solution.objective * share, history=history)

    def thinned(self, problem: RowProblem, solution: Solution) -> Self:
        """Halve the sample if it has outgrown its limit."""
        n_rows = problem.columns.n_rows
        size = int(np.clip(KEPT_VALUES / problem.row_length, MIN_KEPT_ROWS, MAX_KEPT_ROWS))
        if n_rows <= 2 * size:
            return self
        pose = partial(
            RowProblem.of_rows,
            loss=problem.loss,
            fit_intercept=problem.fit_intercept,
            threads=problem.threads,
        )
        problem = pose(self.rows) if self.is_unseen.any() else problem
        theta, rows = problem.theta(solution.coef, solution.intercept), problem.sample(size)
        smaller = pose(rows)
        # anchor = (the loss of the sample before) - (its loss now) + (the anchor before)
        value, gradient = _summed_loss(problem, theta, problem.centre)
        curvature = _mean_curvature(problem, theta)
        kept_value, kept_gradient = _summed_loss(smaller, theta, problem.centre)
        value, gradient = value - kept_value, gradient - kept_gradient
        before = _summed_squares(problem, problem.offset)
        after = _summed_squares(smaller, problem.centre + problem.offset - smaller.centre)
        dropped = ANCHOR_SHARE * before * (1 - size / n_rows) + np.maximum(before - after, 0)
        stiffness, offset = curvature * dropped, problem.offset
        if (old := self.anchor) is not None:
            old_value, old_gradient = old.evaluate(theta, problem.centre)
            value, gradient = value + old_value, gradient + old_gradient
            stiffness = stiffness + old.stiffness
            old_share = old.stiffness[-1] / (stiffness[-1] or 1)
            offset = offset + old_share * (old.centre - problem.centre - offset)
        anchor = _anchor_at(problem, offset, theta, value, gradient, stiffness)
        return type(self)(self.total_weight, self.is_unseen, anchor, rows.X, rows.y, rows.weights)


class _Scaled(NamedTuple):
    penalty: Penalty
    factor: float

    def value(self, coef: Floats) -> float:
        return self.factor * self.penalty.value(coef)

    def gradient(self, coef: Floats) -> Floats:
        return self.factor * np.asarray(self.penalty.gradient(coef))


def _anchor_at(
    problem: RowProblem,
    offset: Floats,
    theta: Floats,
    value: float,
    gradient: Floats,
    stiffness: Floats,
) -> Anchor:
    """Centred at this offset from the problem's centre. At the mean, a diagonal Hessian is best."""
    theta, gradient = theta.copy(), gradient.copy()
    theta[:, -1] += theta[:, :-1] @ offset
    gradient[:, :-1] -= gradient[:, -1:] * offset
    return Anchor(problem.centre + offset, theta, float(value), gradient, stiffness)


def _summed_loss(problem: RowProblem, theta: Floats, centre: Floats) -> tuple[float, Floats]:
    """With its gradient, at a theta whose centre may differ from the problem's."""
    shift, moved = problem.centre - centre, theta.copy()
    moved[:, -1] += theta[:, :-1] @ shift
    value, gradient = problem.evaluate(moved)
    gradient[:, :-1] += gradient[:, -1:] * shift
    return value * problem.columns.total_weight, gradient * problem.columns.total_weight


def _summed_squares(problem: RowProblem, offset: Floats) -> Floats:
    """Of each column around this offset from the problem's centre, and of a column of ones."""
    spread: Floats = np.append(problem.spread + (problem.offset - offset) ** 2, 1)
    return problem.columns.total_weight * spread


def _mean_curvature(problem: RowProblem, theta: Floats) -> float:
    """Per row and output."""
    return problem.total(_summed_curvature, theta) / (problem.columns.total_weight * len(theta))


def _summed_curvature(block: RowBlock, theta: Floats) -> float:
    # The solver's last pass has noted it, unless it has since shifted the intercepts as a whole.
    if block.evaluated_at is None or (block.evaluated_at != theta)[:, :-1].any():
        block.evaluate(theta)
    return float(block.step.row_curvature.sum())
