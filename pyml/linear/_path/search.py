"""Chooses the strengths of a penalty by cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyml._core.arrays import Data, Floats
from pyml._loss import Loss
from pyml._source import Block, Blocks
from pyml.linear._path.assignment import split_rows
from pyml.linear._path.fold_block import threads_for
from pyml.linear._path.folds import Folds
from pyml.linear._path.least_squares import FoldMoments, MomentTracer
from pyml.linear._path.record import PenaltyPath
from pyml.linear._path.refits import RefitTracer
from pyml.linear._path.row_space import RowSpaceTracer, suits_row_space
from pyml.linear._path.screening import ScreenedTracer
from pyml.linear._path.tracer import Tracer, UnitPenalty
from pyml.linear._path.walk import L1, L2, Walk, ridge_grid, ridge_scales
from pyml.linear._problem import Regularizer, RowProblem

# Where both strengths are chosen, ridges rise from this share of a typical column's curvature,
FIRST_RIDGE, RIDGE_STEP = 1e-3, 10 ** (2 / 3)
# until the loss has risen by this share, or so many in a row have gained nothing.
CLEAR_RISE, PATIENCE = 0.01, 3
MAX_SUMMARIZED_COLUMNS = 1024  # beyond it, the lasso's working sets cost less than all moments


class Search(NamedTuple):
    """A strength of None is to be chosen. `cv` and `groups` are as the user gave them."""

    lambda1: float | None
    lambda2: float | None
    cv: Any = None
    groups: Data = None
    one_standard_error: bool = False


def choose_strengths(
    blocks: Blocks[Block],
    loss: Loss,
    fit_intercept: bool,
    threads: int,
    unit_penalty: Regularizer,
    search: Search,
) -> PenaltyPath:
    """For the rows of `RowProblem.of`, and a penalty that is given at strengths of 1."""
    problem = RowProblem.of(blocks, loss, fit_intercept, threads)
    if threads_for(problem.columns.n_rows * problem.columns.n_stored, threads) < threads:
        # Even the rows' Gram matrix would not repay waking the threads.
        problem = RowProblem.of(blocks.map(_on_one_thread), loss, fit_intercept, 1)
    folds = _make_folds(problem, blocks, search)
    penalty = UnitPenalty.of(unit_penalty, len(problem.centre))
    if search.lambda1 is not None and search.lambda2 is not None:
        tracer = RefitTracer(folds, penalty)  # the others rely on a penalty above 0
        return Walk(folds, penalty, tracer, L2, search.lambda1).at(search.lambda2)
    new_tracer = choose_tracer(folds, penalty, is_ridge=search.lambda1 == 0)
    if search.lambda1 is not None:
        path = Walk(folds, penalty, new_tracer(), L2, search.lambda1).run()
    elif search.lambda2 is not None:
        path = Walk(folds, penalty, new_tracer(), L1, search.lambda2).run()
    else:
        path = _best_lasso_path(folds, penalty, new_tracer)
    if not search.one_standard_error:
        return path
    limit = path.loss[path.chosen] + path.standard_error[path.chosen]
    return replace(path, chosen=int(np.argmax(path.loss <= limit)))


def choose_tracer(folds: Folds, penalty: UnitPenalty, is_ridge: bool) -> Callable[[], Tracer]:
    """What makes the quickest tracer for these folds."""
    problem = folds.problem
    if not (problem.loss.has_trusted_curvature and penalty.regularizer.is_elastic_net):
        return partial(RefitTracer, folds, penalty)
    if is_ridge and suits_row_space(folds, penalty):
        return partial(RowSpaceTracer, folds, penalty, _ridge_tracer)
    width = sum(problem.shape)
    is_tall = width <= min(problem.columns.n_rows, MAX_SUMMARIZED_COLUMNS)
    fits_memory = 2 * len(folds) * width**2 <= folds.spare_values
    if problem.loss.is_quadratic and (is_tall or is_ridge) and fits_memory:
        return partial(MomentTracer, folds, penalty, FoldMoments.of(folds))
    return partial(ScreenedTracer, folds, penalty)


def _ridge_tracer(folds: Folds, penalty: UnitPenalty) -> Tracer:
    return choose_tracer(folds, penalty, is_ridge=True)()


def _make_folds(problem: RowProblem, blocks: Blocks[Block], search: Search) -> Folds:
    """The rows are split in this process, so the folds do not depend on the blocks."""
    found = blocks.map(_vectors).collect()
    y, weights = map(np.concatenate, zip(*filter(None, found), strict=True))
    splits = split_rows(search.cv, search.groups, y, weights, problem.loss.n_classes > 0)
    folds = Folds.of(problem, splits, y, weights, [len(part[0]) if part else 0 for part in found])
    if len(folds) == 1:
        raise ValueError("cv holds out no row of positive weight, or of a class that it trains on.")
    return folds


def _on_one_thread(block: Block) -> Block:
    return block._replace(threads=1)


def _vectors(block: Block) -> tuple[Data, Floats]:
    return block.y, np.ones(len(block.y)) if block.weights is None else block.weights


def _best_lasso_path(
    folds: Folds, penalty: UnitPenalty, new_tracer: Callable[[], Tracer]
) -> PenaltyPath:
    """The best of the paths of lambda1, without a ridge and then under ever stronger ones."""
    best, n_misses = Walk(folds, penalty, new_tracer(), L1, 0.0).run(), 0
    ridge = FIRST_RIDGE * float(np.median(ridge_scales(folds, penalty)))
    while n_misses < PATIENCE and ridge <= ridge_grid(folds, penalty)[0]:
        path = Walk(folds, penalty, new_tracer(), L1, ridge).run()
        if path.loss.min() > (1 + CLEAR_RISE) * best.loss.min():
            break
        best, n_misses = (path, 0) if path.loss.min() < best.loss.min() else (best, n_misses + 1)
        ridge *= RIDGE_STEP
    return best
