"""What every solver is told, and what it hands back."""

from typing import NamedTuple

from pyml._core.arrays import Floats
from pyml.linear._history import History
from pyml.linear._protocols import Optimizer


class Start(NamedTuple):
    """The user's starting weights, of shapes (n_outputs, n_columns) and (n_outputs,)."""

    coef: Floats | None = None
    intercept: Floats | None = None


class SolverOptions(NamedTuple):
    """A negative `tol` is never met. A `rough` solve ends at a small gradient, without proof."""

    solver: str | Optimizer = "auto"
    learning_rate: float | None = None
    max_iter: int = 10_000
    tol: float = 1e-6
    verbose: bool = False
    rough: bool = False


class Solution(NamedTuple):
    """Where a solver stopped. `converged` means that the objective is within `tol` of its least.

    If it `is_unbounded`, it only approaches that value as some weights grow without limit.
    """

    coef: Floats
    intercept: Floats
    theta: Floats
    objective: float
    mean_loss: float
    n_iter: int = 1
    converged: bool = True
    is_unbounded: bool = False
    history: History | None = None
    dual_gap: float | None = None
    gradient: Floats | None = None  # of the objective's smooth part, after an iterative solver
