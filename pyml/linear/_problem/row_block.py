"""One block's part of a problem: its sums of the loss and of the loss's derivatives."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._core.copying import copy_rows
from pyml._data.codes import look_up
from pyml._linalg import CodedMatrix, Design, make_design, stack_rows
from pyml._loss import Loss, LossStep
from pyml._sampling import sample_rows
from pyml._source import Block, ColumnSummary, add
from pyml.linear._problem.curvature import Curvature, row_slices

FEWEST_SAMPLED = 64  # from one block, which may be small and yet hold all rows of some kind
RARE_SHARE = 1 / 400  # a sample of the least size, 2,000, has only five rows of a rarer level
MAX_BOOST = 30  # times the mean one; rows that were less likely to be drawn add little curvature
SLICE_SCORES = 2**18  # 2 MB for each array of derivatives; a coupled loss has twice as many
LONGEST_SLICE_SCORES = 2**22  # 32 MB


class Rows(NamedTuple):
    """Weighted rows. y holds class codes, or has a column for each target.

    `offsets`, of shape (n_rows, n_outputs), are a fixed part of the scores.
    """

    X: Matrix
    y: NDArray[Any]
    weights: Floats | None
    offsets: Floats | None = None

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]._replace(weights=parts[0].full_weights())
        offsets = [part.offsets for part in parts if part.offsets is not None]
        return cls(
            stack_rows([part.X for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.full_weights() for part in parts]),
            np.concatenate(offsets) if offsets else None,
        )

    def offsets_of(self, rows: slice | Indices) -> Floats | None:
        return None if self.offsets is None else self.offsets[rows]

    def full_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights


class RowBlock:
    """`design` is X - centre, and scores are measured from `origin`. `columns` covers all blocks.

    Every sum is divided by the weight of all blocks, so that their sums add up to a mean.
    """

    def __init__(
        self, block: Block, design: Design, loss: Loss, columns: ColumnSummary, origin: Floats
    ) -> None:
        self.rows = Rows(block.X, block.y, block.weights, block.offsets)
        self.design, self.loss, self.columns, self.origin = design, loss, columns, origin
        self.step = LossStep(loss, block.y, block.weights, origin, block.offsets)
        self.evaluated_at: Floats | None = None  # where `step.row_curvature` was noted

    @classmethod
    def of(
        cls, block: Block, loss: Loss, columns: ColumnSummary, centre: Floats, origin: Floats
    ) -> Self:
        return cls(block, make_design(block.X, block.threads, centre), loss, columns, origin)

    def scores(self, theta: Floats) -> Floats:
        return self._scores(self.design, theta, slice(None)) + self.origin

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, from one fused pass where the loss is compiled."""
        gradient = np.empty(theta.shape)
        if self.loss.is_compiled:
            sums = self.design.sweep(theta[:, :-1], theta[:, -1].copy(), self.step)
        else:
            sums = self._sweep_in_python(theta)
        self.evaluated_at = theta.copy()
        value, gradient[:, :-1], gradient[:, -1] = sums
        gradient /= self.columns.total_weight
        return value / self.columns.total_weight, gradient

    def _sweep_in_python(self, theta: Floats) -> tuple[float, Floats, Floats]:
        loss, scores, y = self.loss, self.scores(theta), self.rows.y
        with np.errstate(all="ignore"):  # a trial step may leave the loss's domain, and is refused
            value = float(self.weighted(loss.value(y, scores)[:, None]).sum())
            if self._notes_curvature:
                slopes, curvatures = loss.derivatives(y, scores)
                self.step.row_curvature[:] = self.weighted(curvatures).sum(axis=1)
            factors = self.weighted(slopes if self._notes_curvature else loss.gradient(y, scores))
            return value, self.design.transposed_product(factors), factors.sum(axis=0)

    @property
    def _notes_curvature(self) -> bool:
        return self.loss.has_trusted_curvature and not self.loss.is_quadratic

    def _scores(self, design: Design, theta: Floats, rows: slice | Indices) -> Floats:
        """Of the design of some rows, from the origin."""
        scores: Floats = design.product(theta[:, :-1], theta[:, -1].copy())
        return scores if self.rows.offsets is None else scores + self.rows.offsets[rows]

    def weighted(self, values: NDArray[Any], rows: slice | Indices = slice(None)) -> Floats:
        """Values times their rows' weights: zero in a row without weight, whatever it holds."""
        if self.rows.weights is None:
            return values
        weights = self.rows.weights[rows, None]
        return np.where(weights > 0, values, 0) * weights

    def curvature(
        self, theta: Floats, rows: slice | Indices = slice(None), boost: Floats | float = 1.0
    ) -> Curvature:
        """The curvature at theta in some rows, each counted `boost` times."""
        design, y = self.design, self.rows.y[rows]
        if len(y) < design.n_rows:
            design = design.take_rows(rows)
        shares = np.reshape(boost / self.columns.total_weight, (-1, 1))
        if self._notes_curvature and len(theta) == 1:
            return Curvature(design, y, self._row_curvature(theta)[rows, None] * shares, None)
        shares = shares * self.weighted(np.ones((len(y), 1)), rows)
        if self.loss.is_quadratic:
            return Curvature(design, y, np.broadcast_to(shares, (len(y), len(theta))), None)
        scores = self._scores(design, theta, rows)
        with np.errstate(all="ignore"):
            diagonal = np.where(shares > 0, self.loss.derivatives(y, scores)[1], 0) * shares
        means = self.loss.coupling(scores)
        coupling = None if means is None else np.sqrt(shares) * means
        return Curvature(design, y, diagonal, coupling)

    def sum_curvature(
        self, statistic: Callable[..., Any], theta: Floats, size: int, *arguments: Any
    ) -> Any:
        """`statistic(curvature, *arguments)` of this block's part of a sample of `size` rows."""
        # Each slice of coded rows fills a table of levels, and should outweigh it.
        table_size = theta.shape[1] ** 2 if self.columns.n_coded else 0
        n_scores = min(max(2 * table_size, SLICE_SCORES), LONGEST_SLICE_SCORES)
        parts = (self.curvature(theta, *part) for part in self._parts(theta, size, n_scores))
        return reduce(add, (statistic(part, *arguments) for part in parts))

    def count_fading(self, theta: Floats, move: Floats, size: int) -> NDArray[np.intp]:
        """In that sample, the scores whose curvature the move halves, and those that run away.

        A score runs away along a tail such as exp(-score), where the gradient fades as well and
        neither reaches zero. A boosted row is tried as if it had to move for all it stands for.
        """
        counts = np.zeros(2, np.intp)
        for rows, boost in self._parts(theta, size):
            design, y = self.design.take_rows(rows), self.rows.y[rows]
            scores = self._scores(design, theta, rows)
            moves = design.product(move[:, :-1], move[:, -1].copy()) * np.reshape(boost, (-1, 1))
            with np.errstate(all="ignore"):
                slopes, curvatures = self.loss.derivatives(y, scores)
                new_slopes, new_curvatures = self.loss.derivatives(y, scores + moves)
            fades = self.weighted(new_curvatures < curvatures / 2, rows) > 0
            runs = fades & (new_curvatures > 0) & (np.abs(new_slopes) < np.abs(slopes) / 2)
            counts += fades.sum(), runs.sum()
        return counts

    def sample(self, size: int, class_totals: Floats | None) -> Rows:
        """This block's part of a reweighted sample, which favours rare classes and rare values."""
        X, y, weights, _ = self.rows
        if class_totals is None:
            importance = np.ones(len(y))
        else:
            importance = look_up(np.where(class_totals > 0, class_totals, 1) ** -0.5, y)
        if weights is not None:
            importance *= weights
        drawn, boost = self._draw(importance, self._quota(size))
        weights = boost if weights is None else weights[drawn] * boost
        X = copy_rows(X, drawn, self.design.threads) if self.columns.is_dense else X[drawn]
        return Rows(X, y[drawn], weights, self.rows.offsets_of(drawn))

    def _draw(self, importance: Floats, size: int) -> tuple[Indices, Floats]:
        """In proportion to importance times leverage."""
        if self._leverage is not None:
            importance = importance * self._leverage
        return sample_rows(importance, size, self.design.threads)

    def smallest_values(self) -> Floats:
        smallest = np.full(self.design.n_columns, np.inf)
        for _, part in self.sparse_slices():
            np.minimum.at(smallest, part.indices, np.where(part.data, np.abs(part.data), np.inf))
        return smallest

    def sparse_slices(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """X - centre as sparse rows, for the rare jobs that look at single values."""
        matrix = self.design.matrix
        if sparse.issparse(matrix):
            yield slice(None), matrix
            return
        design, shift = self.design, self.design.shift
        # With its index and the copies on the way, a sparse value takes the room of four.
        for rows in row_slices(design.n_rows, int(4 * design.n_stored // design.n_rows)):
            if isinstance(part := matrix[rows], CodedMatrix):
                yield rows, replace(part, numbers=part.numbers - shift[part.positions]).tocsr()
            else:
                yield rows, sparse.csr_array(part - shift)

    def _parts(
        self, theta: Floats, size: int, n_scores: int = SLICE_SCORES
    ) -> list[tuple[slice | Indices, Floats | float]]:
        """Rows and their boosts: a sample in proportion to curvature, or all rows in slices."""
        n_rows, quota = self.design.n_rows, self._quota(size)
        if quota < n_rows and self._notes_curvature and self._row_curvature(theta).max() > 0:
            rows, boost = self._draw(self._row_curvature(theta), quota)
            return [(rows, np.minimum(boost, MAX_BOOST * n_rows / quota))]
        step = max(n_scores // (len(theta) * (1 + self.loss.is_coupled)), 1)
        return [(slice(start, start + step), 1.0) for start in range(0, n_rows, step)]

    def _quota(self, size: int) -> int:
        share = self.design.n_rows / self.columns.n_rows
        return max(round(size * share), min(size, FEWEST_SAMPLED))

    def _row_curvature(self, theta: Floats) -> Floats:
        if self.evaluated_at is None or not np.array_equal(theta, self.evaluated_at):
            self.evaluate(theta)
        return self.step.row_curvature

    @cached_property
    def _leverage(self) -> Floats | None:
        """Roughly: 1 for most rows, and far more for the few that alone inform a rare level."""
        design, variance, extent = self.design, self.columns.variance, self.columns.extent
        if not sparse.issparse(design.matrix):
            is_rare = variance < RARE_SHARE * extent**2
            if not is_rare.any():
                return None
            # For a 0/1 column this is 1 / its share of ones.
            coef = np.where(is_rare, extent, 0) / np.maximum(variance, 1e-300)
            leverage = np.abs(design.product(coef[None], np.zeros(1))[:, 0])
        else:
            matrix = design.matrix
            inverse_shares = design.n_rows / np.maximum(np.bincount(matrix.indices), 1)
            running = np.append(0, np.cumsum(inverse_shares[matrix.indices]))
            leverage = np.diff(running[matrix.indptr])
        return 1 + np.minimum(leverage / design.n_columns, design.n_rows)
