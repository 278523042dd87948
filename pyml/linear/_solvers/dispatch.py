"""Picks a solver from the shape of the data, the penalty and what the loss declares of itself."""

from dataclasses import replace

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml.linear._history import History
from pyml.linear._problem import Objective, Problem, Regularizer, RowBlock, RowProblem, Rows
from pyml.linear._problem.hessian import MAX_FACTORED
from pyml.linear._problem.objective import OneOutput
from pyml.linear._problem.row_space import in_row_space, suits_row_space
from pyml.linear._solvers.closed_form import (
    shortest_point,
    shortest_solution,
    solve_from_statistics,
    solve_in_row_space,
)
from pyml.linear._solvers.descent import descend_at_rate, history_of, new_recorder
from pyml.linear._solvers.dual import DualDescent, suits_dual
from pyml.linear._solvers.l1.column_lasso import ColumnModel
from pyml.linear._solvers.l1.gram_lasso import solve_on_gram
from pyml.linear._solvers.l1.orthant_wise import OrthantWise
from pyml.linear._solvers.l1.working_set import WorkingSets
from pyml.linear._solvers.lbfgs import MEMORY, Lbfgs
from pyml.linear._solvers.options import Solution, SolverOptions, Start
from pyml.linear._solvers.preconditioner import Preconditioner
from pyml.linear._solvers.small_newton import newton_steps
from pyml.linear._solvers.softmax.newton_cg import NewtonCg, suits_newton_cg
from pyml.linear._solvers.stopping import Method, Result, iterate
from pyml.linear._solvers.user_optimizer import run_optimizer

# Widths up to which one Gram matrix costs less than the passes of an iterative method
ALWAYS_SUMMARIZED_COLUMNS, MAX_SPARSE_SUMMARIZED_COLUMNS = 1024, 2048
TINY_WIDTH = 128  # below this the Gram matrix is cheap even for wide data
MAX_DENSIFIED_VALUES = 2**22  # 32 MB: worth it for the exact, shortest answer, if not for speed
# Parameters up to which proximal Newton on a Hessian beats sweeps or first-order steps
MAX_DENSE_L1_SIZE, MAX_SPARSE_L1_SIZE = 2500, 625
MAX_ACTIVE_SET_START = 128  # columns, beyond which sweeps find the signs sooner
SMALL_WORK = 1e7  # multiplications that take as long as the Python of a few L-BFGS steps
MARGIN_FACTOR = 3  # L-BFGS takes so many times more steps where rows cross a margin
MAX_SMALL_STEPS = 50  # Newton's method needs more only where it is in trouble
# A start from a sixteenth of the rows costs about one pass over all, and is no better than 1e-3.
WARM_UP_SHARE, WARM_UP = 16, SolverOptions(max_iter=30, tol=1e-3, rough=True)
WARM_UP_ROWS_PER_PARAMETER, FEWEST_WARM_UP_ROWS = 30, 3000  # fewer rows would mislead
STEP_PASSES = 2  # the price of a step of conjugate gradients, whose products are no match for BLAS
FEWEST_TRIED_STEPS = 500  # word counts take about so many
GATHERED_VALUES = 2**22  # the most that a sample may bring from a cluster
ALL_ROWS = 2**62  # a sample so large that even the least likely row is in it


def prefers_statistics(X: Matrix, penalty: Regularizer, options: SolverOptions) -> bool:
    """Whether least squares on X should be posed as a `LeastSquaresProblem`."""
    n_rows, n_columns = X.shape
    if n_columns >= max(n_rows, TINY_WIDTH):
        return False
    if n_columns <= ALWAYS_SUMMARIZED_COLUMNS:
        return True
    is_affordable = isinstance(X, np.ndarray) or n_columns <= MAX_SPARSE_SUMMARIZED_COLUMNS
    return is_affordable and _has_closed_form(penalty, options)


def solve(problem: Problem, penalty: Regularizer, start: Start, options: SolverOptions) -> Solution:
    """Minimise the problem's mean loss plus the penalty."""
    if isinstance(problem, RowProblem):
        return _solve_rows(problem, penalty, start, options)
    if _has_closed_form(penalty, options):
        return solve_from_statistics(problem, float(penalty.lambda2))
    rows = problem.as_rows()
    is_free = start.coef is None and options.solver == "auto" and options.tol >= 0
    if is_free and penalty.is_elastic_net and problem.statistics.n_features <= MAX_ACTIVE_SET_START:
        solution = _solve_rows(rows, penalty, Start(solve_on_gram(problem, penalty)), options)
        solution = solution._replace(n_iter=max(solution.n_iter, 1))
    else:
        solution = _solve_rows(rows, penalty, start, options)
    if not penalty.is_zero or options.learning_rate is not None:
        return solution
    return shortest_solution(problem, rows, solution)


def _solve_rows(
    problem: RowProblem, penalty: Regularizer, start: Start, options: SolverOptions
) -> Solution:
    objective = Objective(problem, penalty)
    theta = None if start.coef is None else penalty.feasible(problem.theta(*start))
    with np.errstate(over="ignore", invalid="ignore"):  # a trial step may overflow, and is refused
        result, history = _run(objective, theta, options)
    point, is_auto = result.point, options.solver == "auto"
    if result.may_tie and is_auto and _suits_shortest(objective):
        point = shortest_point(objective, point, options.tol)
    theta = point.theta
    if objective.has_zero_sum and is_auto:
        theta[:, -1] -= problem.intercept(theta).mean()
    is_lasso = objective.is_quadratic and penalty.has_lasso and is_auto
    return Solution(
        coef=theta[:, :-1].copy(),
        intercept=problem.intercept(theta),
        theta=theta,
        objective=point.value,
        mean_loss=point.mean_loss,
        n_iter=result.n_iter,
        converged=result.converged,
        is_unbounded=result.is_unbounded,
        history=history,
        dual_gap=objective.duality_gap(point) if is_lasso else None,
        gradient=point.gradient,
    )


def _run(
    objective: Objective, start: Floats | None, options: SolverOptions
) -> tuple[Result, History | None]:
    """Obey the user's choice of solver."""
    theta = objective.problem.theta() if start is None else start
    if not objective.problem.loss.is_compiled or objective.penalty.custom is not None:
        point = objective.at(theta)
        if not (np.isfinite(point.value) and np.isfinite(point.gradient).all()):
            raise ValueError("The given loss or penalty is not finite at the starting weights.")
    if not isinstance(options.solver, str):
        result = run_optimizer(objective, options.solver, theta)
        return _verified(objective, result, options)[0], None
    if options.solver != "gd":
        return _minimize(objective, start, options), None
    recorder = new_recorder(theta)
    if options.learning_rate is None:
        method = _first_order(objective, options.tol, 0)
        result = iterate(
            objective, method, _balanced(objective, theta), options, observe=recorder.add
        )
    else:
        result = descend_at_rate(objective, theta, options, recorder)
        result, target = _verified(objective, result, options)
        if not result.converged and result.point.value > target:
            theta, n_done = result.point.theta, result.n_iter
            result = descend_at_rate(objective, theta, options, recorder, n_done, target)
    return result, history_of(objective, recorder)


def _verified(objective: Objective, result: Result, options: SolverOptions) -> tuple[Result, float]:
    """Judge a claim to have converged by going on from there. Also the value that would pass."""
    if not result.converged or options.tol < 0:
        return result._replace(converged=False), np.inf
    best = _minimize(objective, result.point.theta, SolverOptions(tol=options.tol))
    target = best.point.value + options.tol * objective.size(best.point)
    converged = best.converged and result.point.value <= target
    return Result(result.point, result.n_iter, converged, best.is_unbounded), target


def _minimize(objective: Objective, start: Floats | None, options: SolverOptions) -> Result:
    """By "auto" or "lbfgs". Without a `start`, find a good one."""
    problem, penalty, block = objective.problem, objective.penalty, objective.problem.whole
    theta, n_done = _balanced(objective, problem.theta() if start is None else start), 0
    is_ridge = _is_plain_ridge(penalty, options) and options.tol >= 0
    if block is not None and is_ridge:
        if _has_closed_form(penalty, options) and _suits_direct_solve(problem, block):
            return _solve_wide(objective, block, theta, options)
        if start is None and suits_row_space(objective):
            small, lift = in_row_space(objective, block)
            found = _minimize(small, None, options)
            theta = start = lift(found.point.theta)
            n_done = found.n_iter
        elif _is_small(problem):
            most = min(options.max_iter, MAX_SMALL_STEPS)
            theta, n_done = newton_steps(objective, theta, options.tol, most)
            start = theta
        elif suits_dual(objective):
            dual = DualDescent(objective, block, options.tol)
            if start is not None:
                return iterate(objective, dual, theta, options)
            return iterate(objective, dual, dual.next_theta(), options, n_done=1)
    if block is None and is_ridge and _is_worth_gathering(objective):
        theta = _solve_sample(objective, problem.sample(ALL_ROWS), penalty, options)
    elif start is None and options.tol >= 0:
        theta = _warm_start(objective, theta, options)
    result = iterate(objective, _method(objective, options), theta, options, n_done)
    is_stuck = not (result.converged or result.is_unbounded) and result.n_iter < options.max_iter
    if is_stuck and is_ridge and problem.loss.n_classes > 2 and not problem.loss.is_coupled:
        return _class_by_class(objective, result, options)
    return result


def _solve_wide(
    objective: Objective, block: RowBlock, start: Floats, options: SolverOptions
) -> Result:
    """Directly; but a sparse ridge first gets the conjugate gradients that cost about as much."""
    problem = objective.problem
    direct_cost = problem.columns.n_rows**2 * len(problem.centre) / 2
    n_steps = min(int(direct_cost / problem.pass_cost / STEP_PASSES), options.max_iter)
    if problem.columns.is_sparse and objective.penalty.has_ridge and n_steps >= FEWEST_TRIED_STEPS:
        method = _first_order(objective, options.tol, MEMORY)
        result = iterate(objective, method, start, options._replace(max_iter=n_steps))
        if result.converged:
            return result
    return Result(objective.at(solve_in_row_space(objective, block)), 1, True)


def _class_by_class(objective: Objective, stuck: Result, options: SolverOptions) -> Result:
    """Classes share the length of each step, so the wall of a wild row in one stops them all."""
    theta, n_iter, converged = stuck.point.theta, stuck.n_iter, True
    options = options._replace(tol=options.tol / len(theta))
    for output in range(len(theta)):
        part = OneOutput(objective, output)
        found = iterate(part, _method(part, options), theta, options, n_iter)
        theta, n_iter, converged = found.point.theta, found.n_iter, converged and found.converged
    return Result(objective.at(theta), n_iter, converged)


def _balanced(objective: Objective, theta: Floats) -> Floats:
    """Preconditioned steps keep the sum over a coupled loss's outputs, which must end at zero."""
    is_balanced = objective.has_zero_sum and objective.penalty.is_smooth
    return theta - theta.mean(axis=0) if is_balanced else theta


def _method(objective: Objective, options: SolverOptions) -> Method:
    problem, penalty, tol = objective.problem, objective.penalty, options.tol
    # Differences give a user's part a curvature that is good enough to finish on, not to start.
    if not problem.loss.has_trusted_curvature or penalty.custom is not None:
        return _first_order(objective, tol, MEMORY)
    if _is_plain_ridge(penalty, options) and problem.whole and suits_newton_cg(objective):
        return NewtonCg(objective, problem.whole, tol)
    if penalty.is_smooth:
        is_narrow = options.solver == "auto" and problem.shape[1] <= ALWAYS_SUMMARIZED_COLUMNS
        if problem.loss.is_quadratic and not is_narrow:
            return _first_order(objective, tol, MEMORY)
        return Lbfgs(objective, Preconditioner(objective, tol), MEMORY)
    if options.solver == "auto":
        size, is_dense = problem.shape[0] * problem.shape[1], not problem.columns.is_sparse
        is_independent = not problem.loss.is_coupled
        is_small = size <= (MAX_DENSE_L1_SIZE if is_dense else MAX_SPARSE_L1_SIZE)
        if is_small or (is_dense and is_independent):
            return WorkingSets(objective, tol)
        if is_independent and penalty.is_elastic_net and problem.whole is not None:
            return WorkingSets(objective, tol, ColumnModel(objective, problem.whole))
    return _first_order(objective, tol, MEMORY)


def _first_order(objective: Objective, tol: float, memory: int) -> Method:
    """Scaled by a fixed diagonal, until that proves too slow or too weak to judge the optimum."""
    if not objective.penalty.is_smooth:
        return OrthantWise(objective, tol, memory)
    return Lbfgs(objective, Preconditioner(objective, tol, is_fixed=True), memory)


def _warm_start(objective: Objective, null: Floats, options: SolverOptions) -> Floats:
    """On many rows, take the first, expensive steps on a sample of them."""
    problem, penalty, columns = objective.problem, objective.penalty, objective.problem.columns
    size = columns.n_rows // WARM_UP_SHARE
    if problem.whole is None:
        size = min(size, columns.affordable_rows(GATHERED_VALUES))
    is_curved = problem.loss.has_trusted_curvature and not problem.loss.is_quadratic
    is_large = size >= max(WARM_UP_ROWS_PER_PARAMETER * null.size, FEWEST_WARM_UP_ROWS)
    # Sparse and coded rows have rare levels, whose weights a sample gets further off than zero is.
    if not (is_curved and is_large and columns.is_dense and penalty.is_elastic_net):
        return null
    # One row's worth of ridge keeps the weights finite where only the sample is separable.
    ridge = penalty.lambda2 + float(np.median(objective.diagonal[:-1])) / size
    rough = WARM_UP._replace(solver=options.solver)
    return _solve_sample(objective, problem.sample(size), replace(penalty, lambda2=ridge), rough)


def _solve_sample(
    objective: Objective, rows: Rows, penalty: Regularizer, options: SolverOptions
) -> Floats:
    """A theta for the objective, from its loss on some rows in this process."""
    problem = objective.problem
    sample = RowProblem.of_rows(rows, problem.loss, problem.fit_intercept, problem.threads)
    theta = _minimize(Objective(sample, penalty), None, options).point.theta
    theta[:, -1] += (
        theta[:, :-1] @ (problem.centre - sample.centre) + sample.origin - problem.origin
    )
    return theta


def _is_worth_gathering(objective: Objective) -> bool:
    """Whether a few wide rows on a cluster call for a method that needs them at hand."""
    is_few = objective.problem.columns.n_stored <= GATHERED_VALUES
    return is_few and (suits_dual(objective) or suits_row_space(objective))


def _is_plain_ridge(penalty: Regularizer, options: SolverOptions) -> bool:
    """Whether the method is pyml's to choose, and the penalty is at most a ridge."""
    return options.solver == "auto" and penalty.is_elastic_net and penalty.is_smooth


def _has_closed_form(penalty: Regularizer, options: SolverOptions) -> bool:
    """For least squares: whether, besides, all columns have one strength."""
    return _is_plain_ridge(penalty, options) and not isinstance(penalty.lambda2, np.ndarray)


def _suits_shortest(objective: Objective) -> bool:
    """An unpenalised regression, but for least squares, whose solvers see to that themselves."""
    loss, width = objective.problem.loss, objective.problem.shape[1]
    is_curved_regression = not (loss.n_classes or loss.is_quadratic)
    return is_curved_regression and objective.penalty.is_zero and width <= MAX_FACTORED


def _suits_direct_solve(problem: RowProblem, block: RowBlock) -> bool:
    n_rows, n_columns = problem.columns.n_rows, len(problem.centre)
    fits = isinstance(block.rows.X, np.ndarray) or n_rows * n_columns <= MAX_DENSIFIED_VALUES
    return problem.loss.is_quadratic and fits and n_columns >= n_rows


def _is_small(problem: RowProblem) -> bool:
    """Whether exact Hessians cost less than Python."""
    size, width = problem.shape[0] * problem.shape[1], problem.shape[1]
    per_row = size * (size if problem.loss.is_coupled else 2 * width) + 100
    most = SMALL_WORK if problem.loss.margin is None else MARGIN_FACTOR * SMALL_WORK
    return problem.loss.is_compiled and problem.columns.n_rows * per_row + size**3 <= most
