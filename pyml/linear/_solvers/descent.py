"""Gradient descent, with the record of its course."""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml._progress import progress
from pyml.linear._history import History
from pyml.linear._problem.objective import Objective
from pyml.linear._solvers.descent_loop import FixedRateDescent, Recorder
from pyml.linear._solvers.options import SolverOptions
from pyml.linear._solvers.stopping import Result

MAX_RECORDS, MIN_RECORDS = 1000, 16  # enough for a smooth plot, and for a rough one
RECORDED_VALUES = 2**20  # 8 MB


def new_recorder(start: Floats) -> Recorder:
    return Recorder(min(MAX_RECORDS, max(MIN_RECORDS, RECORDED_VALUES // start.size)), start.size)


def history_of(objective: Objective, recorder: Recorder) -> History:
    records, problem = recorder.records(), objective.problem
    iteration, loss, percent_change = records[:, :3].T.copy()
    thetas = records[:, 3:].reshape(-1, *problem.shape)
    return History(
        iteration.astype(np.intp), loss, percent_change, thetas[..., :-1], problem.intercept(thetas)
    )


def descend_at_rate(
    objective: Objective,
    start: Floats,
    options: SolverOptions,
    recorder: Recorder,
    n_done: int = 0,
    target: float = math.inf,
) -> Result:
    """Take plain steps until the gradient is within `tol` and the objective at most `target`."""
    rate = options.learning_rate
    assert rate is not None
    with progress(options.verbose, "gradient descent", options.max_iter) as report:
        theta, n_iter, is_flat = FixedRateDescent(objective, rate).run(
            start, n_done, options.max_iter, options.tol, target, recorder, report
        )
    loss = recorder.records()[:, 1]
    # With a stable rate a quadratic never rises. Other losses must at least end lower.
    reference = loss.min() if objective.is_quadratic else loss[0]
    if not loss[-1] <= reference + 1e-9 * (abs(reference) + 1e-6 * objective.null_gain):
        raise ValueError(
            f"Gradient descent diverged with learning_rate={rate:g}: the loss went from "
            f"{loss[0]:.4g} to {loss[-1]:.4g} in {n_iter} steps. Use learning_rate="
            f"{_safe_rate(objective):.2g} or less, or None to let pyml choose the steps."
        )
    return Result(objective.at(theta), n_iter, is_flat)


def _safe_rate(objective: Objective) -> float:
    """One over the trace of the Hessian's bound, which no eigenvalue exceeds."""
    problem = objective.problem
    mean = problem.centre + problem.offset
    trace = float(np.sum(problem.spread + mean**2)) + problem.fit_intercept
    return 1 / (problem.null.curvature * trace + float(np.max(objective.penalty.lambda2)))
