"""A warm-started fit for each fold and strength, which suits any loss, penalty and size."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._source import Block
from pyml.linear._path.assignment import TRAINING
from pyml.linear._path.fold_block import FoldBlock
from pyml.linear._path.folds import Folds
from pyml.linear._path.tracer import Stretch, UnitPenalty
from pyml.linear._problem import RowProblem
from pyml.linear._solvers import SolverOptions, Start, solve

OPTIONS = SolverOptions(max_iter=500, tol=1e-5)  # the held-out losses then have about four digits
INWARDS = 1e-9  # of the way to the null model


class RefitTracer:
    """`thetas` are the folds' models so far."""

    def __init__(self, folds: Folds, penalty: UnitPenalty, thetas: Floats | None = None) -> None:
        self.folds, self.penalty, problem = folds, penalty, folds.problem
        self.null = problem.theta()
        self.thetas = (
            [self.null] * len(folds) if thetas is None else list(map(self._inside, thetas))
        )
        shared = problem.loss, problem.fit_intercept, problem.threads
        self.problems = [
            RowProblem.of(folds.blocks.map(_training_block, fold), *shared)
            for fold in range(len(folds))
        ]

    def advance(self, strengths: Floats) -> Stretch:
        folds = np.repeat(np.arange(len(self.folds)), len(strengths))
        thetas = [
            self._fit(fold, *pair) for fold in range(len(self.folds)) for pair in strengths.tolist()
        ]
        return Stretch.of(self.folds.evaluate(np.array(thetas), folds), len(self.folds))

    def _fit(self, fold: int, lambda1: float, lambda2: float) -> Floats:
        # The folds' y is measured from the origin of the whole problem, as theta is.
        centre, theta = self.folds.problem.centre, self.thetas[fold]
        start = Start(theta[:, :-1], theta[:, -1] - theta[:, :-1] @ centre)
        found = solve(self.problems[fold], self.penalty.at(lambda1, lambda2), start, OPTIONS)
        theta = np.column_stack([found.coef, found.intercept + found.coef @ centre])
        self.thetas[fold] = self._inside(theta)
        return self.thetas[fold]

    def _inside(self, theta: Floats) -> Floats:
        """An optimum may lie on the edge of the loss's domain, where rounding would push it out."""
        return theta + INWARDS * (self.null - theta)


def _training_block(block: FoldBlock, fold: int) -> Block:
    rows, weights = block.rows, block.shares(TRAINING, fold)
    return Block(0, rows.X, rows.y, weights, block.design.threads, rows.offsets)
