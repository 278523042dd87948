"""The design matrix X - shift, of any kind, read in place one block of rows at a time."""

import numpy as np

from pyml._core.arrays import Floats, Matrix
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
    "make_design",
    "stack_rows",
]


def make_design(X: Matrix, threads: int, shift: Floats | None = None) -> Design:
    """View a checked matrix as X - shift. A shifted column of a sparse matrix is stored in full."""
    if isinstance(X, np.ndarray):
        return DenseDesign(X, threads, shift)
    return (CodedDesign if isinstance(X, CodedMatrix) else SparseDesign)(X, threads, shift)
