"""A ridge on wide data: one factorisation of the rows' Gram matrix serves all folds."""

from collections.abc import Callable
from dataclasses import replace

from pyml._core.arrays import Floats
from pyml._source.memory import OneBlock
from pyml.linear._path.fold_block import FoldBlock
from pyml.linear._path.folds import Folds
from pyml.linear._path.tracer import Stretch, Tracer, UnitPenalty
from pyml.linear._problem import Objective
from pyml.linear._problem.row_space import MAX_ROWS, in_row_space

# What the rows' Gram matrix may cost, counted as if X were dense. A path takes thousands of passes.
MAX_PASSES = 500


def suits_row_space(folds: Folds, penalty: UnitPenalty) -> bool:
    """For a path without an L1 term."""
    problem, n_rows = folds.problem, folds.problem.columns.n_rows
    n_held = (penalty.factors[1] > 0).sum()
    return bool(
        problem.whole is not None
        and not penalty.regularizer.positive
        and n_rows <= min(MAX_ROWS, n_held / 2)
        and n_rows**2 * n_held / 2 <= MAX_PASSES * problem.pass_cost
    )


class RowSpaceTracer:
    """Follows the path in the span of all rows, which holds that of each fold."""

    def __init__(
        self, folds: Folds, penalty: UnitPenalty, make: Callable[[Folds, UnitPenalty], Tracer]
    ) -> None:
        self.problem = problem = folds.problem
        assert problem.whole is not None
        assert isinstance(folds.blocks, OneBlock)
        small, self.lift = in_row_space(Objective(problem, penalty.at(0, 1)), problem.whole)
        blocks = small.problem.blocks.map(FoldBlock.of, folds.blocks.value.counts, folds.totals)
        small_penalty = UnitPenalty.of(small.penalty, len(small.problem.centre))
        self.inner = make(replace(folds, problem=small.problem, blocks=blocks), small_penalty)

    def advance(self, strengths: Floats) -> Stretch:
        stretch = self.inner.advance(strengths)
        thetas = self.lift(stretch.thetas)
        return stretch._replace(thetas=thetas, gradient=self.problem.evaluate(thetas[-1])[1])
