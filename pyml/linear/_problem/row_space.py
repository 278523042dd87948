"""Under a ridge, a classifier's weights lie in the span of its rows, which wide data make small."""

from collections.abc import Callable
from typing import TypeGuard

import numpy as np

from pyml._core.arrays import Floats
from pyml._linalg import DenseDesign
from pyml._linalg.blas import pivoted_cholesky
from pyml._moments.triangle import solve_upper
from pyml.linear._problem.class_rows import ClassProblem, Rows
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.objective import Frame

FEWEST_COLUMNS, MAX_ROWS, MAX_COPIED_VALUES = 256, 6000, 2**28
TRUSTED_PIVOT = 1e-12


def suits_row_space(problem: Problem) -> TypeGuard[ClassProblem]:
    """Whether the span is small enough to repay the rows' Gram matrix."""
    census = problem.census
    return (
        isinstance(problem, ClassProblem)
        and census.is_dense
        and len(census.mean) >= FEWEST_COLUMNS
        and census.n_rows <= min(MAX_ROWS, len(census.mean) / 2)
        and census.n_stored <= MAX_COPIED_VALUES
        and problem.objective.settings.lambda2 > 0
    )


def in_row_space(problem: ClassProblem) -> tuple[ClassProblem, Callable[[Floats], Floats]] | None:
    """The problem in an orthonormal basis of the span, and the way from its theta back.

    Columns far smaller than the others are lost to rounding here, so the result is only a start.
    """
    design, threads = problem.moments.design, problem.threads
    counts = problem.rows.counts()
    kept = np.flatnonzero(counts)
    design = design if len(kept) == len(counts) else design.take_rows(kept)
    columns = design.dense_columns(np.arange(design.n_columns))
    columns -= problem.mean_loss.lever[:, None]
    transposed, n_rows = DenseDesign(columns, threads), len(kept)
    kernel = transposed.gram(None)[:n_rows, :n_rows].copy()
    floor = TRUSTED_PIVOT * kernel.diagonal().max()
    rank, order, _ = pivoted_cholesky(kernel, n_rows, floor, threads)
    if not rank:
        return None
    kept, coordinates = kept[order], np.ascontiguousarray(kernel[:rank].T)
    rows = Rows(coordinates, problem.rows.codes[kept], counts[kept])
    frame = Frame(np.zeros(rank), np.average(coordinates**2, axis=0, weights=counts[kept]))
    settings = problem.objective.settings
    small = ClassProblem.of(rows, problem.n_classes, problem.loss, settings, threads, frame)

    def lift(theta: Floats) -> Floats:
        dual = np.zeros((len(theta), n_rows))
        dual[:, order[:rank]] = solve_upper(kernel[:rank, :rank], theta[:, :-1].T).T
        return np.column_stack([transposed.product(dual, np.zeros(len(dual))).T, theta[:, -1]])

    return small, lift
