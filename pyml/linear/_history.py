"""The record of a gradient descent."""

from typing import Annotated

from pyml._core.arrays import Floats, Indices
from pyml._report import Report, Table
from pyml._state import Record, record, row_data


@record("linear.history")
class History(Report, Record):
    """The first ten and last ten steps, and evenly spaced ones between: at most 1,010 in all.

    Attributes
    ----------
    iteration : ndarray of int
        Steps taken so far. Iteration 0 is the starting point.
    loss : ndarray
        The objective, penalties included.
    percent_change : ndarray
        How much that one step lowered the loss. A negative value is a rise.
    weights, bias : ndarray or None
        The model at that step, with the step as the first axis. The steps reveal the Gram matrix
        of X, so a model file holds them only with `include_data=True`.
    """

    iteration: Annotated[Indices, "index[h]"]
    loss: Annotated[Floats, "float[h]"]
    percent_change: Annotated[Floats, "float[h]"]
    weights: Annotated[Floats, "float[h, d]", "float[h, k, d]"] | None = row_data()
    bias: Annotated[Floats, "float[h]", "float[h, k]"] | None = row_data()

    def __len__(self) -> int:
        return len(self.iteration)

    def _parts(self) -> list[Table]:
        shown = sorted({*range(0, len(self), max(1, len(self) // 10)), len(self) - 1})
        rows = [
            (f"{self.iteration[i]}", f"{self.loss[i]:.8g}", f"{self.percent_change[i]:.3g}")
            for i in shown
        ]
        return [Table(rows, ("iteration", "loss", "% change"))]
