"""The design matrix X - shift, dense or sparse, read in place one block of rows at a time."""

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._linalg.base import Design, RowStep, StoreScores
from pyml._linalg.dense import DenseDesign
from pyml._linalg.sparse import SparseDesign

__all__ = ["DenseDesign", "Design", "RowStep", "SparseDesign", "StoreScores", "make_design"]


def make_design(X: Matrix, threads: int, shift: Floats | None = None) -> Design:
    """View a checked matrix as X - shift. A shifted column of a sparse matrix is stored in full."""
    kind = DenseDesign if isinstance(X, np.ndarray) else SparseDesign
    return kind(X, threads, shift)
