"""What is minimised: the mean loss of some rows, and a penalty."""

from pyml.linear._problem.least_squares import LeastSquaresProblem
from pyml.linear._problem.objective import Objective, evaluate_objective
from pyml.linear._problem.penalty import Anchor, Regularizer
from pyml.linear._problem.row_block import RowBlock, Rows
from pyml.linear._problem.row_problem import RowProblem
from pyml.linear._problem.runaway import has_runaway_column

Problem = RowProblem | LeastSquaresProblem

__all__ = [
    "Anchor",
    "LeastSquaresProblem",
    "Objective",
    "Problem",
    "Regularizer",
    "RowBlock",
    "RowProblem",
    "Rows",
    "evaluate_objective",
    "has_runaway_column",
]
