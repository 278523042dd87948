"""Finds whether some weights of a logistic regression can grow for ever at no row's cost."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml.linear._problem import Regularizer, RowBlock, RowProblem
from pyml.linear._solvers import SolverOptions, Start, solve

FEWEST_TERMS = 256  # with fewer, the fit shows separation as quickly as a look at the columns
SLICE_VALUES = 2**18  # that stay in the cache


def has_separation(problem: RowProblem) -> bool:
    """Complete or partial."""
    if has_separating_column(problem):
        return True
    return bool(solve(problem, Regularizer(), Start(), SolverOptions()).is_unbounded)


def has_separating_column(problem: RowProblem) -> bool:
    """A quick proof for large problems: a column of one sign that is zero throughout some class.

    Most words are such columns, and with them an unpenalised fit takes hundreds of passes.
    """
    if problem.shape[0] * problem.shape[1] < FEWEST_TERMS:
        return False
    positive, negative = problem.total(_signs_by_class)
    has_one_sign = positive.any(axis=0) != negative.any(axis=0)
    return bool((has_one_sign & ~(positive | negative).all(axis=0)).any())


def _signs_by_class(block: RowBlock) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether each class has a positive value in each column, and whether it has a negative one."""
    (X, codes, _), is_counted = block.rows, block.rows.full_weights() > 0
    positive, negative = np.zeros((2, block.loss.n_classes, X.shape[1]), bool)
    if sparse.issparse(X):
        rows = np.repeat(np.arange(len(codes)), np.diff(X.indptr))
        for signs, has_sign in (positive, X.data > 0), (negative, X.data < 0):
            entries = has_sign & is_counted[rows]
            signs[codes[rows[entries]], X.indices[entries]] = True
        return positive, negative
    step = max(SLICE_VALUES // X.shape[1], 1)
    for code in range(len(positive)):
        members = np.flatnonzero((codes == code) & is_counted)
        for start in range(0, len(members), step):
            part = X[members[start : start + step]]
            positive[code] |= (part > 0).any(axis=0)
            negative[code] |= (part < 0).any(axis=0)
            if (positive[code] & negative[code]).all():
                break
    return positive, negative
