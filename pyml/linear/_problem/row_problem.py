"""The mean loss of a linear model, as sums over blocks of rows in memory or on a cluster.

The parameters form an array `theta` of shape (n_outputs, n_columns + 1). Its last column is the
score at `centre`, a point among the rows: the intercept at zero could cancel most of its digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data.codes import sum_by_code
from pyml._linalg import SparseDesign, compact_design
from pyml._loss import Loss
from pyml._moments import is_rounding
from pyml._moments.sufficient import noise_level
from pyml._source import Block, Blocks, ColumnSummary, add
from pyml._source.memory import OneBlock
from pyml.linear._problem.curvature import Curvature, Mask
from pyml.linear._problem.null_model import NullModel
from pyml.linear._problem.row_block import RowBlock, Rows

_Sums = TypeVar("_Sums")

FAR_OFFSET = 10  # standard deviations between centre and mean, which cost a Hessian two digits
# Costs are counted in multiplications and never timed, so that a fit always takes one course.
CALL_COST = 3e6  # the Python around one pass
READ_COST = 16  # fetching one value from memory
LOSS_COST = 100  # the loss of one score


@dataclass(frozen=True)
class RowProblem:
    """`offset` leads from the centre to the mean of the rows. Without an intercept both are zero.

    Scores are measured from `origin`, which is the mean of y under a quadratic loss.
    """

    blocks: Blocks[RowBlock]
    loss: Loss
    fit_intercept: bool
    threads: int
    columns: ColumnSummary
    centre: Floats
    offset: Floats
    origin: Floats
    null: NullModel
    class_totals: Floats | None
    target_variance: Floats | None

    @classmethod
    def of(cls, blocks: Blocks[Block], loss: Loss, fit_intercept: bool, threads: int) -> Self:
        """From checked blocks, whose y holds class codes or has a column for each target."""
        if loss.is_quadratic:
            blocks = blocks.map(_without_offsets)
        columns, targets = blocks.map(_summarize, loss.n_classes).reduce(_merge_summaries)
        is_blurred = (columns.variance > 0) & is_rounding(columns.extent**2, 2 * columns.mean)
        if columns.is_dense and is_blurred.any():
            blocks = blocks.map(_with_constants, is_blurred, columns.origin)
            columns, targets = blocks.map(_summarize, loss.n_classes).reduce(_merge_summaries)
        blocks = blocks.map(_counted).kept(columns.n_bytes)
        if loss.n_classes:
            null, totals, variance = NullModel.of_classes(blocks, loss, targets), targets, None
        else:
            null = NullModel.of_numbers(blocks, loss, targets, fit_intercept)
            totals, variance = None, targets.variance
        # The summary's origin is a median, which one wild value cannot drag away like the mean.
        is_far = columns.offset**2 > FAR_OFFSET**2 * columns.variance
        centre = np.where(is_far, columns.mean, columns.origin) * fit_intercept
        offset = (columns.origin - centre + columns.offset) * fit_intercept
        origin = null.scores * (fit_intercept and loss.is_quadratic)
        parts: Blocks[RowBlock]
        if isinstance(blocks, OneBlock):  # several blocks could disagree on the form
            design = compact_design(blocks.value.X, threads, centre)
            if isinstance(design, SparseDesign) and columns.is_dense:
                columns = columns._replace(n_stored=design.n_stored, is_dense=False, is_sparse=True)
            parts = OneBlock(RowBlock(blocks.value, design, loss, columns, origin))
        else:
            parts = blocks.map(RowBlock.of, loss, columns, centre, origin)
        placed = centre, offset, origin
        return cls(parts, loss, fit_intercept, threads, columns, *placed, null, totals, variance)

    @classmethod
    def of_rows(cls, rows: Rows, loss: Loss, fit_intercept: bool, threads: int) -> Self:
        block = Block(0, rows.X, rows.y, rows.weights, threads, offsets=rows.offsets)
        return cls.of(OneBlock(block), loss, fit_intercept, threads)

    @property
    def shape(self) -> tuple[int, int]:
        """That of theta."""
        return self.loss.n_outputs, len(self.centre) + 1

    @property
    def whole(self) -> RowBlock | None:
        """All the rows, if they are in this process."""
        return self.blocks.value if isinstance(self.blocks, OneBlock) else None

    @cached_property
    def spread(self) -> Floats:
        """The mean square of each column, less what the intercept explains."""
        variance = self.columns.variance
        return variance if self.fit_intercept else variance + self.columns.mean**2

    @cached_property
    def noise(self) -> float:
        """The share of a column's size that may be only the rounding of X."""
        return float(self.blocks.map(_noise_level).reduce(max))

    @cached_property
    def smallest_values(self) -> Floats:
        """The least size but zero in each column of [X - centre, 1]."""
        return np.append(self.blocks.map(RowBlock.smallest_values).reduce(np.minimum), 1.0)

    @property
    def row_length(self) -> float:
        return self.columns.n_stored / self.columns.n_rows + 1

    @property
    def pass_cost(self) -> float:
        n_outputs = self.loss.n_outputs
        per_row = self.row_length * (READ_COST + 2 * n_outputs) + LOSS_COST * n_outputs
        return CALL_COST + self.columns.n_rows * per_row

    def theta(self, coef: Floats | None = None, intercept: Floats | None = None) -> Floats:
        """By default no weights, and the null model's scores at the mean of the rows."""
        theta = np.zeros(self.shape)
        if coef is not None:
            theta[:, :-1] = coef
        if intercept is not None:
            theta[:, -1] = intercept - self.origin + theta[:, :-1] @ self.centre
        elif self.fit_intercept:
            theta[:, -1] = self.null.scores - self.origin - theta[:, :-1] @ self.offset
        return theta

    def intercept(self, theta: Floats) -> Floats:
        return theta[..., -1] - theta[..., :-1] @ self.centre + self.origin

    def total(self, statistic: Callable[..., _Sums], *arguments: Any) -> _Sums:
        """The sum of `statistic(block, *arguments)`: a number, an array, or a tuple of them."""
        return self.blocks.map(statistic, *arguments).reduce(add)

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The mean loss and its gradient."""
        value, gradient = self.total(RowBlock.evaluate, theta)
        return value, _writable(gradient)

    def sum_curvature(
        self, statistic: Callable[..., _Sums], theta: Floats, n_rows: int | None, *arguments: Any
    ) -> _Sums:
        """The sum of a statistic of a `Curvature`, over a sample of `n_rows` or over all."""
        size = self.columns.n_rows if n_rows is None else n_rows
        sums: _Sums = self.total(RowBlock.sum_curvature, statistic, theta, size, *arguments)
        return sums

    def hessian(self, theta: Floats, chosen: Mask) -> Floats:
        """The Hessian of the mean loss in the chosen entries of theta."""
        return _writable(self.sum_curvature(Curvature.matrices, theta, None, [chosen])[0])

    def sample(self, size: int) -> Rows:
        """About `size` reweighted rows, among which rare classes and rare values are kept."""
        parts = self.blocks.map(RowBlock.sample, size, self.class_totals).collect()
        return Rows.joined([part for part in parts if part is not None])

    def squared_errors(self, theta: Floats) -> Floats:
        """The mean squared error of each target."""
        return self.total(_squared_errors, theta)


def _summarize(block: Block, n_classes: int) -> tuple[ColumnSummary, Any] | None:
    """The moments of X, and the weight of each class or the moments of y."""
    if (columns := ColumnSummary.of(block)) is None:
        return None
    if n_classes:
        return columns, sum_by_code(block.y, n_classes, block.weights)
    return columns, ColumnSummary.of(block._replace(X=block.y))


def _merge_summaries(first: tuple[ColumnSummary, Any], second: tuple[ColumnSummary, Any]) -> Any:
    merge_targets = ColumnSummary.merge if isinstance(first[1], ColumnSummary) else add
    return first[0].merge(second[0]), merge_targets(first[1], second[1])


def _with_constants(block: Block, is_constant: NDArray[np.bool_], values: Floats) -> Block:
    """A weight must not be fitted to differences in the last bits of a column."""
    return block._replace(X=np.where(is_constant, values.astype(block.X.dtype), block.X))


def _without_offsets(block: Block) -> Block:
    """A quadratic loss depends on y - score alone."""
    return (
        block if block.offsets is None else block._replace(y=block.y - block.offsets, offsets=None)
    )


def _counted(block: Block) -> Block | None:
    return block if block.has_weight else None


def _noise_level(block: RowBlock) -> float:
    return noise_level(block.rows.X)


def _squared_errors(block: RowBlock, theta: Floats) -> Floats:
    errors = block.scores(theta) - block.rows.y
    squares: Floats = (block.weighted(errors) * errors).sum(axis=0) / block.columns.total_weight
    return squares


def _writable(values: Floats) -> Floats:
    """What comes over the network is read-only."""
    return values if values.flags.writeable else values.copy()
