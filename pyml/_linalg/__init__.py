"""The design matrix X - shift, of any kind, read in place one block of rows at a time."""

import math

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._core.sparsity import differing_shares, sparse_difference
from pyml._linalg.base import Design, RowStep, StoreScores
from pyml._linalg.coded import CodedDesign
from pyml._linalg.coded_matrix import CodedMatrix, stack_rows
from pyml._linalg.dense import DenseDesign
from pyml._linalg.sparse import SparseDesign

__all__ = [
    "CodedDesign",
    "CodedMatrix",
    "DenseDesign",
    "Design",
    "RowStep",
    "SparseDesign",
    "StoreScores",
    "compact_design",
    "make_design",
    "stack_rows",
]

# A sparse value takes about ten times as long in a pass as a dense one.
MAX_COMPACT_SHARE = 0.08
# On a smaller matrix, the copy takes as long as a Gram matrix or as the Python around the passes.
FEWEST_COMPACT_COLUMNS, FEWEST_COMPACT_VALUES = 256, 2**20


def make_design(X: Matrix, threads: int, shift: Floats | None = None) -> Design:
    """View a checked matrix as X - shift. A shifted column of a sparse matrix is stored in full."""
    if isinstance(X, np.ndarray):
        return DenseDesign(X, threads, shift)
    return (CodedDesign if isinstance(X, CodedMatrix) else SparseDesign)(X, threads, shift)


def compact_design(X: Matrix, threads: int, shift: Floats) -> Design:
    """For a whole fit: a sparse copy if X is dense but mostly equals the shift, and else a view."""
    is_large = X.shape[1] >= FEWEST_COMPACT_COLUMNS and math.prod(X.shape) >= FEWEST_COMPACT_VALUES
    is_candidate = is_large and isinstance(X, np.ndarray)
    if is_candidate and differing_shares(X, shift).mean() <= MAX_COMPACT_SHARE:
        return SparseDesign.of_shifted(sparse_difference(X, shift, threads), threads, shift)
    return make_design(X, threads, shift)
