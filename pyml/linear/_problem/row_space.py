"""Under a ridge the weights lie in the span of the rows, which wide data make small."""

from collections.abc import Callable

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._linalg import Design
from pyml._linalg.blas import pivoted_cholesky
from pyml._linalg.strips import row_products
from pyml._moments.triangle import solve_upper
from pyml.linear._problem.objective import Objective
from pyml.linear._problem.penalty import Regularizer
from pyml.linear._problem.row_block import RowBlock
from pyml.linear._problem.row_problem import RowProblem

FEWEST_COLUMNS = 256  # below this, the Hessian in the columns is cheap anyway
MAX_ROWS = 6000  # 288 MB for the rows' Gram matrix
PANEL_VALUES = 2**23  # 64 MB of columns are copied at a time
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
    )


def in_row_space(
    objective: Objective, block: RowBlock
) -> tuple[Objective, Callable[[Floats], Floats]]:
    """The objective in an orthonormal basis of the span, and the way from its thetas back.

    Columns without a ridge stay as they are. So do those that dwarf the others, since beside them
    the others would be lost to rounding. Some digits may be lost even so: the result is a start.
    """
    problem, design = objective.problem, block.design
    kept, threads = np.flatnonzero(block.rows.full_weights()), problem.threads
    # In these units every column with a ridge has the largest one.
    ridges = objective.penalty.strengths(design.n_columns)[1]
    ridge, is_free = float(ridges.max()), ridges == 0
    scale = np.sqrt(ridge / np.where(is_free, ridge, ridges))
    sizes = problem.spread * scale**2
    is_apart = is_free | (sizes > HEAVY_FACTOR * np.partition(sizes, -len(kept))[-len(kept)])
    apart = np.flatnonzero(is_apart)
    # A A' = R'R, so the rows of R' are the coordinates of the rows of A.
    kernel = _kernel(design, kept, scale * ~is_apart)
    largest = kernel.diagonal().max()
    kernel[0, 0] += not largest  # rows that are all alike still need one coordinate
    rank, order, _ = pivoted_cholesky(kernel, len(kept), TRUSTED_PIVOT * largest, threads)
    coordinates = np.zeros((design.n_rows, rank + len(apart)))
    coordinates[kept[order], :rank] = kernel[:rank].T
    if len(apart):
        coordinates[:, rank:] = design.dense_columns(apart).T * scale[apart]
    rows = block.rows._replace(X=coordinates)
    small = RowProblem.of_rows(rows, problem.loss, problem.fit_intercept, threads)

    def lift(thetas: Floats) -> Floats:
        flat = thetas.reshape(-1, thetas.shape[-1])
        dual = np.zeros((design.n_rows, len(flat)))
        dual[kept[order[:rank]]] = solve_upper(kernel[:rank, :rank], flat[:, :rank].T)
        coef = design.transposed_product(dual) * scale
        coef[:, apart] = flat[:, rank:-1]
        lifted = np.column_stack([coef * scale, (small.intercept(thetas) - problem.origin).ravel()])
        return lifted.reshape(*thetas.shape[:-1], -1)

    lambda2 = ridge * np.append(np.ones(rank), ~is_free[apart]) if is_free.any() else ridge
    return Objective(small, Regularizer(0.0, lambda2)), lift


def _kernel(design: Design, rows: Indices, scale: Floats) -> Floats:
    """The inner products of these rows, with their columns scaled."""
    kernel, step = np.zeros((len(rows), len(rows))), PANEL_VALUES // design.n_rows + 1
    for first in range(0, design.n_columns, step):
        columns = np.arange(first, min(first + step, design.n_columns))
        panel = design.dense_columns(columns)
        panel = panel if len(rows) == design.n_rows else panel.take(rows, axis=1)
        panel *= scale[columns, None]
        kernel += row_products(panel.T, None, design.threads)
    return kernel
