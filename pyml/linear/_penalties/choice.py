"""Solves a problem under the user's penalty, or under the one that it turns out to need."""

from typing import NamedTuple

from pyml._loss import Loss
from pyml._source import Block, Blocks
from pyml.linear._path import choose_strengths
from pyml.linear._penalties.default_ridge import choose_ridge
from pyml.linear._problem import Regularizer, RowProblem, has_runaway_column
from pyml.linear._settings import Settings
from pyml.linear._solvers import Solution, SolverOptions, Start, solve

FEWEST_TERMS = 256  # with fewer, a fit shows separation as quickly as a look at the columns


class Outcome(NamedTuple):
    """A solution, the settings with the penalty that it took, and whether it needed one."""

    solution: Solution
    settings: Settings
    is_separable: bool


def search_strengths(
    blocks: Blocks[Block], loss: Loss, settings: Settings, start: Start, threads: int
) -> tuple[Settings, Start]:
    """Cross-validate, and choose any strength that is "auto". The factors must be known."""
    if settings.search is None:
        return settings, start
    unit = settings._replace(lambda1=1.0, lambda2=1.0).regularizer
    path = choose_strengths(blocks, loss, settings.fit_intercept, threads, unit, settings.search)
    lambda1, lambda2 = path.strengths
    # Without a penalty, the path's weights may have run away.
    start = path.start if start.coef is None and (lambda1 or lambda2) else start
    settings = settings._replace(lambda1=lambda1, lambda2=lambda2, search=None, path=path)
    return settings, start


def solve_with_penalty(problem: RowProblem, settings: Settings, start: Start) -> Outcome:
    """With no penalty given, a problem that has no finite optimum takes a ridge."""
    may_choose = not settings.is_penalty_given and settings.custom_loss is None
    # The fit itself shows separation, but not under a constraint or with a slow solver.
    is_auto = settings.options.solver == "auto" and settings.options.tol >= 0
    is_auto &= not settings.positive
    if not (may_choose and (_has_separating_column if is_auto else has_separation)(problem)):
        solution = solve(problem, settings.regularizer, start, settings.options)
        if not (may_choose and solution.is_unbounded):
            return Outcome(solution, settings, bool(solution.is_unbounded))
    lambda2, factors = choose_ridge(problem)
    settings = settings._replace(lambda2=lambda2, penalty_factors=factors)
    return Outcome(solve(problem, settings.regularizer, start, settings.options), settings, True)


def has_separation(problem: RowProblem) -> bool:
    """Whether some weights can grow for ever at no row's cost."""
    if _has_separating_column(problem):
        return True
    return bool(solve(problem, Regularizer(), Start(), SolverOptions()).is_unbounded)


def _has_separating_column(problem: RowProblem) -> bool:
    """Most words are such columns, and an unpenalised fit would take hundreds of passes on them."""
    return problem.shape[0] * problem.shape[1] >= FEWEST_TERMS and has_runaway_column(problem)
