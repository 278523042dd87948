"""Minimisers of a linear model's objective. `dispatch.py` picks one, `stopping.py` ends it."""

from pyml.linear._solvers.dispatch import ALWAYS_SUMMARIZED_COLUMNS, prefers_statistics, solve
from pyml.linear._solvers.options import Solution, SolverOptions, Start

__all__ = [
    "ALWAYS_SUMMARIZED_COLUMNS",
    "Solution",
    "SolverOptions",
    "Start",
    "prefers_statistics",
    "solve",
]
