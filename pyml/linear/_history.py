"""The record of a gradient descent."""

from dataclasses import dataclass

from pyml._core.arrays import Floats, Indices
from pyml._report import Report, Table


@dataclass(frozen=True)
class History(Report):
    """The first ten and last ten steps, and evenly spaced ones between: at most 1,010 in all.

    Attributes
    ----------
    iteration : ndarray of int
        Steps taken so far. Iteration 0 is the starting point.
    loss : ndarray
        The objective, penalties included.
    percent_change : ndarray
        How much that one step lowered the loss. A negative value is a rise.
    weights, bias : ndarray
        The model at that step, with the step as the first axis.
    """

    iteration: Indices
    loss: Floats
    percent_change: Floats
    weights: Floats
    bias: Floats

    def __len__(self) -> int:
        return len(self.iteration)

    def _parts(self) -> list[Table]:
        shown = sorted({*range(0, len(self), max(1, len(self) // 10)), len(self) - 1})
        rows = [
            (f"{self.iteration[i]}", f"{self.loss[i]:.8g}", f"{self.percent_change[i]:.3g}")
            for i in shown
        ]
        return [Table(rows, ("iteration", "loss", "% change"))]
