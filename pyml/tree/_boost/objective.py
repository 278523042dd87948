"""What a booster minimises: a loss, on rows with targets, weights and offsets."""

import math
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._data import relative_weights
from pyml._errors import OUT_OF_RANGE
from pyml._loss import Loss
from pyml._loss.base import as_columns, residuals
from pyml._loss.selection import robust_spreads

# A few huge weights make up the mean, and a penalty of that size would silence all other rows. So
# it counts for at most this many medians, which ordinary survey weights do not reach.
MEAN_OVER_MEDIAN = 4
# A size is wild if it is WILD_FACTOR times the greatest but a few. Heavy tails such as medical
# costs stay within 5 times.
WILD_FACTOR, FEW_ROWS, FEW_SHARE = 10, 3, 0.001


class Labelled(NamedTuple):
    """Targets as a `Loss` takes them, positive weights of mean 1, and offsets of the scores."""

    targets: Floats
    weights: Floats | None = None
    offsets: Floats | None = None  # (n_rows, n_outputs)

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    def cut(self, rows: Indices | slice) -> "Labelled":
        """Some of the rows, as a part of the whole: their weights stay as they are."""
        return Labelled(*(None if values is None else values[rows] for values in self))  # type: ignore[arg-type]

    def take(self, rows: Indices) -> "Labelled":
        """Some of the rows, on their own."""
        part = self.cut(rows)
        return part._replace(weights=relative_weights(part.weights))

    def tame_rows(self, loss: Loss) -> Indices:
        """All but those whose target is wildly far from the median."""
        if loss.n_classes:
            return np.arange(self.n_rows)
        targets = as_columns(self.targets)
        distances = np.abs(targets - np.median(targets, axis=0))
        return np.flatnonzero((distances <= wild_limit(distances)).all(axis=1))

    def scores(self, start: Floats) -> Floats:
        """The scores before any tree, of shape (n_rows, n_outputs)."""
        if self.offsets is None:
            return np.broadcast_to(start, (self.n_rows, len(start)))
        return start + self.offsets


class Objective(NamedTuple):
    """A loss, its starting scores, and the units in which trees see its derivatives.

        curvature' = curvature / curvature_unit
        gradient'  = gradient / (curvature_unit * step_unit)

    The first frees the penalties from the units of y. The second is a power of two that keeps the
    gradients within float32. Newton's step is step_unit * -gradient' / curvature'.
    The penalties take `weight_unit` as the weight of one row. `spreads` are those of the targets,
    if the gradient is only a sign.
    """

    loss: Loss
    start: Floats
    curvature_unit: Floats
    step_unit: float
    weight_unit: float
    spreads: Floats | None = None

    @classmethod
    def of(cls, loss: Loss, rows: Labelled, start: Floats | None = None) -> "Objective":
        if start is None:
            # A wild target would shift every row's start, which shrunken trees never quite undo.
            tame = rows.tame_rows(loss)
            start = loss.start(*(rows.take(tame) if 0 < len(tame) < rows.n_rows else rows))
        curvature_unit = loss.curvature_unit(rows.targets, rows.weights)
        median = 1.0 if rows.weights is None else float(np.median(rows.weights))
        weight_unit = min(1.0, MEAN_OVER_MEDIAN * median)
        if loss.n_classes and loss.is_compiled:  # probabilities have no units
            return cls(loss, start, curvature_unit, 1.0, weight_unit)
        with np.errstate(all="ignore"):
            gradients, curvatures = loss.derivatives(rows.targets, rows.scores(start))
        largest = float((np.abs(gradients).max(axis=0) / curvature_unit).max())
        if not loss.is_compiled:
            _check_custom_start(largest, curvatures, start)
        if largest and not 1e-140 < largest < 1e140:
            raise ValueError(f"y {OUT_OF_RANGE}.")
        step_unit, spreads = math.ldexp(1, math.frexp(largest)[1]), None
        if loss.quantiles is not None and loss.quadratic_widths is None:
            spreads = robust_spreads(residuals(rows.targets, rows.offsets), rows.weights)
        return cls(loss, start, curvature_unit, step_unit, weight_unit, spreads)


def wild_limit(sizes: Floats) -> Floats:
    """For each column of sizes; infinite where all but a few are zero."""
    n_rows = len(sizes)
    rank = n_rows - 1 - max(min(FEW_ROWS, n_rows // 10), int(FEW_SHARE * n_rows))
    greatest = np.partition(sizes, rank, axis=0)[rank]
    return np.where(greatest > 0, WILD_FACTOR * greatest, np.inf)


def _check_custom_start(largest_gradient: float, curvatures: Floats, start: Floats) -> None:
    if not (math.isfinite(largest_gradient) and np.isfinite(curvatures).all()):
        raise ValueError(
            f"The custom loss has no finite derivatives at the starting scores {start}. Give it "
            "an initial_prediction on the scale of its raw scores."
        )
    if largest_gradient and not curvatures.any():
        raise ValueError(
            "compute_hessian is zero in every row, so no step can be sized. Return a positive "
            "stand-in, such as ones."
        )
