"""The scores that some training rows would have had if the fit had not seen them.

One Newton step takes row i out of the fit (Rad and Maleki, 2020). With g and c the slope and the
curvature of its loss, and q = (its share of the weight) x' H^-1 x:

    score without row i = score + g q / (1 - c q)
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._loss.links import Link
from pyml._uncertainty import Estimate, Intervals, LabelSets
from pyml.linear._inference.sandwich import InverseRoot
from pyml.linear._problem import Regularizer, RowBlock, RowProblem

N_ROWS = 4000  # whose quantiles cover to within half a point
# With this many rows for each weight, leaving one out would move coverage by under one point.
AMPLE_ROWS = 50
MAX_COST = 2e9  # multiplications for the Hessian and its factor, or some 40 ms
MAX_LEVERAGE = 0.9  # beyond this, one step says little of the fit without the row
LARGEST_MEAN = 1e140  # whose error can be squared
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and keep step with no period in the rows


class HeldOutScores(NamedTuple):
    scores: Floats
    y: NDArray[Any]
    weights: Floats


def _has_ample_rows(problem: RowProblem, theta: Floats) -> bool:
    """Whether the fitted scores can stand for held-out ones."""
    return AMPLE_ROWS * int(np.count_nonzero(theta)) <= problem.columns.n_counted


def held_out_intervals(
    problem: RowProblem, theta: Floats, penalty: Regularizer, link: Link
) -> Intervals | None:
    """Their width follows the prediction."""
    if (held := _held_out_scores(problem, theta, penalty)) is None:
        return None
    with np.errstate(all="ignore"):
        means = link.inverse(held.scores)
    if not (np.abs(means) < LARGEST_MEAN).all():
        return None
    return Intervals.fit(Columns(0), Estimate(means, means), held.y, held.weights)


def held_out_label_sets(problem: RowProblem, theta: Floats) -> LabelSets | None:
    """For the built-in log loss. Only where rows are ample, for the sake of small fits' speed."""
    if not (problem.loss.is_compiled and _has_ample_rows(problem, theta)):
        return None
    scores, codes, weights = _collect(problem, theta, None)
    own = np.exp(-problem.loss.value(codes, scores))  # the log loss is -log(own probability)
    return LabelSets.fit(own[:, None], np.zeros(len(own), np.intp), weights)


def _held_out_scores(
    problem: RowProblem, theta: Floats, penalty: Regularizer
) -> HeldOutScores | None:
    """For one output. None where they would take long, or where no row is to spare."""
    root = None
    if not _has_ample_rows(problem, theta):
        chosen = np.append(theta[0, :-1] != 0, problem.fit_intercept)[None]
        size = int(chosen.sum())
        cost = problem.columns.n_rows * min(size, problem.row_length) ** 2 + size**3
        if cost > MAX_COST or (penalty.is_zero and size >= problem.columns.n_counted):
            return None
        if size:
            hessian = problem.hessian(theta, chosen) + np.diag(penalty.curvature(theta)[chosen])
            if not np.isfinite(hessian).all():
                return None
            root = InverseRoot.of_matrix(hessian, chosen, problem.centre, problem.threads)
    return _collect(problem, theta, root)


def _collect(problem: RowProblem, theta: Floats, root: InverseRoot | None) -> HeldOutScores:
    parts = problem.blocks.map(_sample, theta, root).collect()
    return HeldOutScores(*map(np.concatenate, zip(*filter(None, parts), strict=True)))


def _sample(block: RowBlock, theta: Floats, root: InverseRoot | None) -> HeldOutScores:
    weights = block.rows.weights
    n_rows = block.design.n_rows if weights is None else np.count_nonzero(weights)
    size = -(-N_ROWS * n_rows // block.columns.n_counted)
    rows = np.arange(min(size, n_rows))
    if size < n_rows:
        rows = np.sort((rows * GOLDEN % 1 * n_rows).astype(np.intp))
        rows = rows[np.diff(rows, prepend=-1) > 0]  # several times faster than `unique`
    if weights is not None:
        rows = np.flatnonzero(weights)[rows]
    design, y = block.design.take_rows(rows), block.rows.y[rows]
    shares = (np.ones(len(rows)) if weights is None else weights[rows]) / block.columns.total_weight
    scores = design.product(theta[:, :-1], theta[:, -1] + block.origin)
    if (offsets := block.rows.offsets_of(rows)) is not None:
        scores += offsets
    if root is not None:
        q = root.leverages(design, shares[:, None])[:, None]
        with np.errstate(all="ignore"):
            slopes, curvatures = block.loss.derivatives(y, scores)
        scores += slopes * q / (1 - np.minimum(curvatures * q, MAX_LEVERAGE))
    return HeldOutScores(scores, y, shares)
