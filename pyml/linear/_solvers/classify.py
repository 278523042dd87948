"""Chooses and runs a solver for a linear classifier."""

from dataclasses import replace
from typing import TypeGuard

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.class_rows import ClassProblem
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.losses import SquaredHinge
from pyml.linear._problem.objective import Solution
from pyml.linear._problem.row_space import in_row_space, suits_row_space
from pyml.linear._solvers.dual import Dual, suits_dual
from pyml.linear._solvers.iterative import minimize
from pyml.linear._solvers.l1.newton_models import HessianModel, WeightedColumnModel
from pyml.linear._solvers.l1.working_set import LocalModel, solve_on_working_sets
from pyml.linear._solvers.lbfgs import lbfgs
from pyml.linear._solvers.preconditioners import HessianPreconditioner
from pyml.linear._solvers.small_newton import newton_steps

MAX_HESSIAN_SIZE = 2500
SMALL_WORK, MAX_SMALL_STEPS = 1e7, 50
WARM_UP_SHARE = 16
WARM_UP_TOL = 1e-3


def solve(problem: Problem, start: Floats | None) -> Solution:
    """Minimise the problem's objective. With no `start`, pyml finds a good one."""
    objective = problem.objective
    settings = objective.settings
    plain_parts = settings.loss is None and settings.penalty is None
    preconditioned = plain_parts and settings.solver == "lbfgs" and not settings.lambda1
    n_done = 0
    if start is None:
        start = np.zeros((len(objective.unit), len(objective.diagonal)))
        start[:, -1] = problem.null_score()
        is_smooth = settings.is_standard and not settings.lambda1 and settings.tol > 0
        if is_smooth and suits_row_space(problem) and (reduced := in_row_space(problem)):
            small, lift = reduced
            found = solve(small, None)
            start, n_done = lift(found.theta), found.n_iter
        elif is_smooth and suits_dual(problem) and not _is_small(problem, start.size):
            start, n_done = Dual(problem).solve()
        elif settings.is_standard or preconditioned:
            start = _warm_start(problem, start)
    if not (settings.is_standard or preconditioned):
        return minimize(objective, start)
    with np.errstate(over="ignore", invalid="ignore"):  # a trial step may overflow, and is refused
        if not settings.lambda1:
            if settings.is_standard and settings.tol > 0 and _is_small(problem, start.size):
                most = min(settings.max_iter - n_done, MAX_SMALL_STEPS)
                start, n_steps = newton_steps(problem, start, problem.loss is SquaredHinge, most)
                n_done += n_steps
            return lbfgs(objective, start, HessianPreconditioner(problem), n_done)
        model = _local_model(problem)
        return (
            minimize(objective, start)
            if model is None
            else solve_on_working_sets(objective, model, start)
        )


def _is_small(problem: Problem, n_parameters: int) -> TypeGuard[ClassProblem]:
    """Whether an exact Hessian costs no more than the Python around a few steps of L-BFGS."""
    per_row = n_parameters * (n_parameters if problem.is_softmax else 2 * len(problem.census.mean))
    work = problem.census.n_rows * (per_row + 100) + n_parameters**3
    return isinstance(problem, ClassProblem) and work <= SMALL_WORK


def _local_model(problem: Problem) -> LocalModel | None:
    objective = problem.objective
    n_outputs, width = len(objective.unit), len(objective.diagonal)
    if problem.census.is_dense:
        return (
            HessianModel(problem)
            if n_outputs == 1 or n_outputs * width <= MAX_HESSIAN_SIZE
            else None
        )
    if n_outputs * width <= MAX_HESSIAN_SIZE // 4:
        return HessianModel(problem)
    if isinstance(problem, ClassProblem) and not problem.is_softmax:  # whole columns are at hand
        return WeightedColumnModel(problem)
    return None


def _warm_start(problem: Problem, null: Floats) -> Floats:
    """On many rows, take the first, expensive steps on a sample of them."""
    objective = problem.objective
    size = min(problem.census.n_rows // WARM_UP_SHARE, problem.largest_sample)
    if size < max(30 * null.size, 3000) or objective.settings.tol < 0:
        return null
    # A little ridge keeps the weights finite where only the sample is separable.
    ridge = float(np.median(objective.diagonal[:-1])) / size
    settings = replace(
        objective.settings,
        lambda2=objective.settings.lambda2 + ridge,
        tol=WARM_UP_TOL,
        max_iter=30,
        verbose=False,
    )
    return solve(problem.sample(size, settings), None).theta
