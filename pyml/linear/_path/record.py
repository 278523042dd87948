"""What cross-validation found along a path of strengths."""

from typing import Annotated

from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._report import Report, Table
from pyml._state import Record, Sizes, record, row_data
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
        The weights that all rows give. So many fits reveal the Gram matrix of X, so a model file
        holds them only with `include_data=True`.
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
    n_nonzero: Annotated[Indices, "index[strengths]"]
    intercepts: Annotated[Floats, "finite[strengths, outputs]"]
    chosen: int
    # The outputs' weights side by side
    sparse_coef: Annotated[Matrix, "matrix[strengths, *]"] | None = row_data()

    def is_sound(self, sizes: Sizes) -> bool:
        coef = self.sparse_coef
        is_whole = coef is None or (sparse.issparse(coef) and coef.shape[1] % sizes["outputs"] == 0)
        return is_whole and 0 <= self.chosen < len(self)

    def __len__(self) -> int:
        return len(self.loss)

    @property
    def coef(self) -> Floats:
        return self._dense_coef(slice(None)).reshape(*self.intercept.shape, -1)

    @property
    def intercept(self) -> Floats:
        return self.intercepts[:, 0] if self.intercepts.shape[1] == 1 else self.intercepts

    @property
    def strengths(self) -> tuple[float, float]:
        """The chosen lambda1 and lambda2."""
        return float(self.lambda1[self.chosen]), float(self.lambda2[self.chosen])

    @property
    def start(self) -> Start:
        """The weights and intercepts at the chosen strengths."""
        intercept = self.intercepts[self.chosen].copy()
        return Start(self._dense_coef([self.chosen]).reshape(len(intercept), -1), intercept)

    def _dense_coef(self, rows: slice | list[int]) -> Floats:
        if self.sparse_coef is None:
            raise AttributeError("A model file holds a path's weights only with include_data=True.")
        coef: Floats = self.sparse_coef[rows].toarray()
        return coef

    def _parts(self) -> list[Table]:
        step = max(1, len(self) // N_SHOWN)
        columns = self.lambda1, self.lambda2, self.n_nonzero, self.loss, self.standard_error
        rows = [
            (*(f"{values[i]:.5g}" for values in columns), "chosen" if i == self.chosen else "")
            for i in sorted({*range(0, len(self), step), self.chosen, len(self) - 1})
        ]
        return [Table(rows, ("lambda1", "lambda2", "weights", "loss", "std error", ""))]
