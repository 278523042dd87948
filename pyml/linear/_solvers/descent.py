"""Gradient descent: plain steps at the user's rate, or preconditioned steps that pyml picks."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._progress import progress
from pyml.linear._history import History
from pyml.linear._problem.objective import Objective, Solution
from pyml.linear._solvers.descent_loop import Descent, Recorder

MAX_RECORDS, MIN_RECORDS = 1000, 16
RECORDED_VALUES = 2**20


def gradient_descent(objective: Objective, start: Floats, metric: Floats) -> Solution:
    """Minimise from `start`. Steps that pyml picks are proportional to 1 / metric."""
    settings, frame = objective.settings, objective.frame
    rate = settings.learning_rate
    if rate is None:
        descent = Descent(objective, 1 / metric, np.zeros_like(frame.centre))
    else:
        descent = Descent(objective, np.full_like(metric, rate), frame.centre)
    capacity = min(MAX_RECORDS, max(MIN_RECORDS, RECORDED_VALUES // start.size))
    recorder = Recorder(capacity, start.size)
    with progress(settings.verbose, "gradient descent", settings.max_iter) as report:
        theta, n_iter, converged = descent.run(
            start, rate is None, settings.max_iter, settings.tol, recorder, report
        )
    records = recorder.records()
    iteration, loss, percent_change = records[:, :3].T.copy()
    if rate is not None and _diverged(objective, loss):
        raise ValueError(
            f"Gradient descent diverged with learning_rate={rate:g}: the loss went from "
            f"{loss[0]:.4g} to {loss[-1]:.4g} in {n_iter} steps. Use learning_rate="
            f"{_safe_rate(objective):.2g} or less, or None to let pyml choose the steps."
        )
    thetas = records[:, 3:].reshape(-1, *start.shape)
    history = History(
        iteration.astype(np.intp), loss, percent_change, thetas[..., :-1], frame.intercept(thetas)
    )
    return Solution(theta, n_iter, converged, history)


def _diverged(objective: Objective, loss: Floats) -> bool:
    """With a stable rate a quadratic never rises. Other losses must at least end lower."""
    reference = loss.min() if objective.is_quadratic else loss[0]
    noise = 1e-9 * (abs(reference) + 1e-6 * float(objective.unit @ objective.unit))
    return not loss[-1] <= reference + noise


def _safe_rate(objective: Objective) -> float:
    """One over the trace of the Hessian's bound, which no eigenvalue exceeds."""
    frame = objective.frame
    trace = float(np.sum(frame.spread + frame.centre**2)) + objective.settings.fit_intercept
    return 1 / (objective.curvature * trace + objective.settings.lambda2)
