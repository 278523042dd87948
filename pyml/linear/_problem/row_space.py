"""Under a ridge the weights lie in the span of the rows, which wide data make small."""

from collections.abc import Callable

import numpy as np

from pyml._core.arrays import Floats
from pyml._linalg import DenseDesign
from pyml._linalg.blas import pivoted_cholesky
from pyml._moments.triangle import solve_upper
from pyml.linear._problem.objective import Objective
from pyml.linear._problem.penalty import Regularizer
from pyml.linear._problem.row_block import RowBlock, Rows
from pyml.linear._problem.row_problem import RowProblem

FEWEST_COLUMNS = 256  # below this, the Hessian in the columns is cheap anyway
MAX_ROWS, MAX_COPIED_VALUES = 6000, 2**28  # 288 MB for the rows' Gram matrix, 2 GB for their copy
TRUSTED_PIVOT = 1e-12  # of the largest, which leaves the smallest four digits
HEAVY_FACTOR = 1000  # in variance, over the column whose rank is the number of rows


def suits_row_space(objective: Objective) -> bool:
    """Whether the span is small enough to repay the rows' Gram matrix."""
    columns, n_columns = objective.problem.columns, len(objective.problem.centre)
    return (
        objective.penalty.has_ridge
        and columns.is_dense
        and n_columns >= FEWEST_COLUMNS
        and columns.n_rows <= min(MAX_ROWS, n_columns / 2)
        and columns.n_stored <= MAX_COPIED_VALUES
    )


def in_row_space(
    objective: Objective, block: RowBlock
) -> tuple[Objective, Callable[[Floats], Floats]]:
    """The objective in an orthonormal basis of the span, and the way from its theta back.

    Columns that dwarf the others stay as they are, since beside them the others would be lost to
    rounding. Some digits may be lost even so, and the result is only a start.
    """
    problem, weights = objective.problem, block.rows.full_weights()
    kept, threads = np.flatnonzero(weights), problem.threads
    design = block.design if len(kept) == len(weights) else block.design.take_rows(kept)
    # In these units every column has the largest ridge.
    ridge = float(np.max(objective.penalty.lambda2))
    scale = np.sqrt(ridge / objective.penalty.lambda2)
    columns = design.dense_columns(np.arange(design.n_columns))
    if np.ndim(scale):
        columns *= scale[:, None]
    sizes = problem.spread * scale**2
    heavy = np.flatnonzero(sizes > HEAVY_FACTOR * np.partition(sizes, -len(kept))[-len(kept)])
    own_coordinates, columns[heavy] = columns[heavy], 0
    # A A' = R'R, so the rows of R' are the coordinates of the rows of A.
    transposed, n_rows = DenseDesign(columns, threads), len(kept)
    kernel = transposed.gram(None)[:n_rows, :n_rows].copy()
    largest = kernel.diagonal().max()
    kernel[0, 0] += not largest  # rows that are all alike still need one coordinate
    rank, order, _ = pivoted_cholesky(kernel, n_rows, TRUSTED_PIVOT * largest, threads)
    kept = kept[order]
    coordinates = np.vstack([kernel[:rank], own_coordinates[:, order]]).T.copy()
    rows = Rows(coordinates, block.rows.y[kept], weights[kept], block.rows.offsets_of(kept))
    small = RowProblem.of_rows(rows, problem.loss, problem.fit_intercept, threads)

    def lift(theta: Floats) -> Floats:
        dual = np.zeros((len(theta), n_rows))
        dual[:, order[:rank]] = solve_upper(kernel[:rank, :rank], theta[:, :rank].T).T
        coef = transposed.product(dual, np.zeros(len(dual))).T
        coef[:, heavy] = theta[:, rank:-1]
        return np.column_stack([coef * scale, small.intercept(theta) - problem.origin])

    return Objective(small, Regularizer(0.0, ridge)), lift
