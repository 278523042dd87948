"""Fits a negative binomial model together with its most likely overdispersion."""

import math

import numpy as np
from scipy.optimize import brentq

from pyml._core.arrays import Floats
from pyml._source import Blocks, add
from pyml.linear._families.negative_binomial import NegativeBinomial
from pyml.linear._families.rows import GlmRows
from pyml.linear._penalties.choice import Outcome, solve_with_penalty
from pyml.linear._problem import RowBlock, RowProblem
from pyml.linear._settings import Settings
from pyml.linear._solvers import Start, solve

# Below the least, the counts are Poisson to within what the likelihood's rounding can show.
LEAST, MOST = 1e-6, 1e6
# The weights and the overdispersion are orthogonal, so taking turns converges in a few rounds.
MAX_ROUNDS, SETTLED = 50, 1e-6


def solve_with_overdispersion(
    rows: GlmRows, problem: RowProblem, settings: Settings, start: Start
) -> tuple[NegativeBinomial, RowProblem, Outcome]:
    """`problem` has a first guess at the overdispersion, under which any penalty is chosen."""
    family, outcome = problem.loss, solve_with_penalty(problem, settings, start)
    assert isinstance(family, NegativeBinomial)
    solution, settings = outcome.solution, outcome.settings
    for _ in range(MAX_ROUNDS):
        best = _most_likely(problem.blocks.map(_means, solution.theta), family.link.name)
        if abs(math.log(best * family.shape)) < SETTLED:
            return family, problem, outcome._replace(solution=solution)
        family = NegativeBinomial(family.link.name, best)
        problem = rows.problem(family, problem.fit_intercept, problem.threads)
        start = Start(solution.coef, solution.intercept)
        found = solve(problem, settings.regularizer, start, settings.options)
        solution = found._replace(n_iter=solution.n_iter + found.n_iter)
    return family, problem, outcome._replace(solution=solution._replace(converged=False))


def _most_likely(fitted: Blocks[tuple[RowBlock, Floats]], link: str) -> float:
    def slope(log_overdispersion: float) -> float:
        family = NegativeBinomial(link, math.exp(log_overdispersion))
        return -fitted.map(_shape_slope, family).reduce(add) * family.shape

    low, high = math.log(LEAST), math.log(MOST)
    if slope(low) <= 0:
        return LEAST
    return MOST if slope(high) >= 0 else math.exp(brentq(slope, low, high, xtol=SETTLED / 10))


def _means(block: RowBlock, theta: Floats) -> tuple[RowBlock, Floats]:
    with np.errstate(all="ignore"):  # in rows of weight 0, which may hold anything
        return block, block.loss.predict(block.scores(theta))


def _shape_slope(fitted: tuple[RowBlock, Floats], family: NegativeBinomial) -> float:
    block, means = fitted
    with np.errstate(all="ignore"):
        slopes = block.weighted(family.shape_slope(block.rows.y, means))
    return float(slopes.sum() / block.columns.total_weight)
