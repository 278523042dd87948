"""What cross-validation found along a path of strengths."""

from typing import Annotated

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._report import Report, Table
from pyml._state import Record, Sizes, record
from pyml.linear._solvers import Start

N_SHOWN = 10


@record("linear.penalty_path")
class PenaltyPath(Report, Record):
    """The strengths that were tried, strongest first, with their weights and held-out losses.

    Where both strengths were chosen, it is the path of `lambda1` at the chosen `lambda2`.

    Attributes
    ----------
    lambda1, lambda2 : ndarray of shape (n_strengths,)
    loss, standard_error : ndarray of shape (n_strengths,)
        The mean loss of the held-out rows, without the penalty, and its error across the folds.
    fold_losses : ndarray of shape (n_strengths, n_folds)
    coef : ndarray of shape (n_strengths, n_features) or (n_strengths, n_outputs, n_features)
        The weights that all rows give.
    intercept : ndarray of shape (n_strengths,) or (n_strengths, n_outputs)
    n_nonzero : ndarray of shape (n_strengths,)
        The number of weights that are not zero.
    chosen : int
        The position of the model's strengths.
    """

    lambda1: Annotated[Floats, "finite[strengths]"]
    lambda2: Annotated[Floats, "finite[strengths]"]
    loss: Annotated[Floats, "float[strengths]"]
    standard_error: Annotated[Floats, "float[strengths]"]
    fold_losses: Annotated[Floats, "float[strengths, *]"]
    sparse_coef: Annotated[Matrix, "matrix[strengths, *]"]  # the outputs' weights side by side
    intercepts: Annotated[Floats, "finite[strengths, outputs]"]
    chosen: int

    def is_sound(self, sizes: Sizes) -> bool:
        is_csr = getattr(self.sparse_coef, "format", None) == "csr"
        is_divided = self.sparse_coef.shape[1] % sizes["outputs"] == 0
        return is_csr and is_divided and 0 <= self.chosen < len(self)

    def __len__(self) -> int:
        return len(self.loss)

    @property
    def coef(self) -> Floats:
        coef: Floats = self.sparse_coef.toarray()
        return coef.reshape(*self.intercept.shape, -1)

    @property
    def intercept(self) -> Floats:
        return self.intercepts[:, 0] if self.intercepts.shape[1] == 1 else self.intercepts

    @property
    def n_nonzero(self) -> Indices:
        return np.diff(self.sparse_coef.indptr).astype(np.intp)

    @property
    def strengths(self) -> tuple[float, float]:
        """The chosen lambda1 and lambda2."""
        return float(self.lambda1[self.chosen]), float(self.lambda2[self.chosen])

    @property
    def start(self) -> Start:
        """The weights and intercepts at the chosen strengths."""
        intercept = self.intercepts[self.chosen].copy()
        return Start(
            self.sparse_coef[[self.chosen]].toarray().reshape(len(intercept), -1), intercept
        )

    def _parts(self) -> list[Table]:
        step = max(1, len(self) // N_SHOWN)
        columns = self.lambda1, self.lambda2, self.n_nonzero, self.loss, self.standard_error
        rows = [
            (*(f"{values[i]:.5g}" for values in columns), "chosen" if i == self.chosen else "")
            for i in sorted({*range(0, len(self), step), self.chosen, len(self) - 1})
        ]
        return [Table(rows, ("lambda1", "lambda2", "weights", "loss", "std error", ""))]
