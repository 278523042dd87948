"""The folds of a problem. They copy no rows, and one pass over X serves any number of models."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Data, Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._folds import Fold
from pyml._linalg import DenseDesign, Design
from pyml._loss import Loss
from pyml._source import Blocks, add
from pyml.linear._path.assignment import HELD_OUT, TRAINING, Counts, count_rows
from pyml.linear._problem import RowBlock, RowProblem, Rows

SLICE_SCORES, FEWEST_SLICE_ROWS = 2**15, 256  # 256 KB stay in cache; fewer rows would starve BLAS
PANEL = 1024  # columns, whose gradients stay in cache
SPARE_SHARE, FEWEST_SPARE_VALUES = 1 / 3, 2**25  # of the size of X, but at least 256 MB
FEWEST_SHARED_MULTIPLICATIONS = 1e7  # below this, threads would only take turns at the GIL
# One wild value in a held-out row must not decide alone. This is the log loss of a probability
# that cannot be told from zero beside 1.
MAX_CLASS_LOSS = 36.0


class Fits(NamedTuple):
    """Models along the first axis, each of one fold. Losses and gradients are means."""

    folds: Indices
    thetas: Floats
    training_losses: Floats
    held_out_losses: Floats
    gradients: Floats

    def take(self, models: Indices, entries: Indices | slice = slice(None)) -> "Fits":
        """Some of the models, with some entries of each row of theta."""
        folds, thetas, training, held_out, gradients = self
        thetas, gradients = (values[..., entries][models] for values in (thetas, gradients))
        return Fits(folds[models], thetas, training[models], held_out[models], gradients)

    def put(self, models: Indices, others: "Fits", entries: Indices | None = None) -> None:
        """Write back what `take` gave."""
        outputs = np.arange(self.thetas.shape[1])
        cells = models if entries is None else np.ix_(models, outputs, entries)
        self.thetas[cells], self.gradients[cells] = others.thetas, others.gradients
        self.training_losses[models] = others.training_losses
        self.held_out_losses[models] = others.held_out_losses


class FoldBlock(NamedTuple):
    """A block's rows. y is measured from the problem's origin, and `totals` cover all blocks.

    `design` may hold only some columns of the `whole`.
    """

    design: Design
    whole: Design
    rows: Rows
    loss: Loss
    counts: Counts
    totals: Floats

    @classmethod
    def of(cls, block: RowBlock, counts: Counts, totals: Floats) -> Self:
        rows = block.rows
        if block.loss.is_quadratic:
            rows = rows._replace(y=rows.y - block.origin)
        return cls(block.design, block.design, rows, block.loss, counts, totals)

    def shares(self, role: int, folds: Indices | list[int], rows: slice = slice(None)) -> Floats:
        """Each row's share of the weight that each fold trains on, or holds out."""
        shares: Floats = self.counts[role, :, rows].T / self.totals[role]
        if self.rows.weights is not None:
            shares *= self.rows.weights[rows, None]
        return shares.take(folds, axis=1)

    def scores(self, design: Design, thetas: Floats, rows: slice) -> Floats:
        """By row, model and output, from the design of these rows."""
        flat = thetas.reshape(-1, thetas.shape[-1])
        scores: Floats = design.product(flat[:, :-1], flat[:, -1].copy())
        scores = scores.reshape(design.n_rows, *thetas.shape[:2])
        return scores if self.rows.offsets is None else scores + self.rows.offsets[rows, None]

    def slopes(
        self, design: Design, thetas: Floats, folds: Indices, rows: slice
    ) -> tuple[Floats, Floats]:
        """The models' two losses, and the derivative of the first by each score."""
        scores = self.scores(design, thetas, rows)
        training, held_out = (self.shares(role, folds, rows) for role in (TRAINING, HELD_OUT))
        y, flat = (
            np.repeat(self.rows.y[rows], len(folds), axis=0),
            scores.reshape(-1, scores.shape[2]),
        )
        with np.errstate(all="ignore"):  # a trial step may leave the loss's domain, and is refused
            values = self.loss.value(y, flat).reshape(training.shape)
            slopes = self.loss.gradient(y, flat).reshape(scores.shape) * training[..., None]
            capped = np.minimum(values, MAX_CLASS_LOSS) if self.loss.n_classes else values
            losses = np.array([_mean(values, training), _mean(capped, held_out)])
        if not np.isfinite(values.sum()):
            slopes[training == 0] = 0
        return losses, slopes.reshape(len(slopes), -1)


@dataclass(frozen=True)
class Folds:
    """`blocks` hold the columns of `problem`, or some of them after `narrowed`."""

    problem: RowProblem
    blocks: Blocks[FoldBlock]
    totals: Floats
    is_partition: bool  # each row is held out by one fold, and trains all others

    @classmethod
    def of(
        cls, problem: RowProblem, splits: list[Fold], y: Data, weights: Floats, sizes: list[int]
    ) -> Self:
        """y and the weights are those of all the problem's blocks, which have these `sizes`."""
        counts = count_rows(splits, y, weights, problem.loss.n_classes)
        totals = np.einsum("rfn,n->rf", counts, weights)
        totals[HELD_OUT, -1] = 1  # the last fold holds out nothing, whose mean is zero
        parts = np.split(counts, np.cumsum(sizes[:-1], dtype=np.intp), axis=2)
        all_rows = counts[TRAINING, -1]
        is_partition = all(
            (sums == all_rows).all() for sums in (counts.sum(0), counts[HELD_OUT].sum(0))
        )
        blocks = problem.blocks.map(FoldBlock.of, totals, each=parts)
        return cls(problem, blocks, totals, is_partition)

    def __len__(self) -> int:
        """With the fold of all rows."""
        return self.totals.shape[1]

    @property
    def spare_values(self) -> float:
        """How many numbers the folds' square matrices may hold."""
        return max(self.problem.columns.n_bytes / 8 * SPARE_SHARE, FEWEST_SPARE_VALUES)

    @property
    def affordable_strengths(self) -> int:
        """How many to fit at once, with about four arrays of weights for each model."""
        return max(int(self.spare_values / (4 * len(self) * np.prod(self.problem.shape))), 1)

    def mean(self, losses: Floats) -> Floats:
        """Over the folds along the last axis, each by the weight that it holds out."""
        mean: Floats = np.average(losses, axis=-1, weights=self.totals[HELD_OUT, :-1])
        return mean

    def narrowed(self, columns: Indices) -> Self:
        """With a copy of only these columns."""
        return replace(self, blocks=self.blocks.map(_narrowed, columns))

    def evaluate(self, thetas: Floats, folds: Indices) -> Fits:
        losses, gradients = self.blocks.map(_evaluate, thetas, folds).reduce(add)
        return Fits(
            folds, thetas, *losses.copy(), gradients.reshape(len(folds), thetas.shape[1], -1).copy()
        )

    def whole_gradients(self, thetas: Floats, folds: Indices) -> Floats:
        """The gradients in all columns, of models whose other weights are zero.

        They lose digits in columns far from zero, and serve only to screen.
        """
        gradients: Floats = self.blocks.map(_whole_gradients, thetas, folds).reduce(add)
        return gradients.reshape(len(folds), thetas.shape[1], -1)


def _mean(values: Floats, shares: Floats) -> Floats:
    """By column. A row without weight adds nothing, whatever it holds."""
    means: Floats = np.einsum("ij,ij->j", values, shares)
    if np.isfinite(means).all():
        return means
    return np.einsum("ij,ij->j", np.where(shares > 0, values, 0), shares)


def _narrowed(block: FoldBlock, columns: Indices) -> FoldBlock:
    return block._replace(design=block.design.take_columns(columns))


def threads_for(work: float, threads: int) -> int:
    """For tasks of so many multiplications in all."""
    return threads if work > FEWEST_SHARED_MULTIPLICATIONS else 1


def slices_of(design: Design, n_values: float, n_rows: int | None = None) -> list[slice]:
    """Runs of rows that hold about so many values: of all rows, or of a list of `n_rows`."""
    step = max(int(n_values / (design.n_stored / design.n_rows + 1)), FEWEST_SLICE_ROWS)
    stop = design.n_rows if n_rows is None else n_rows
    return [slice(start, start + step) for start in range(0, stop, step)]


def _evaluate(block: FoldBlock, thetas: Floats, folds: Indices) -> tuple[Floats, Floats]:
    def sums_of(rows: slice) -> tuple[Floats, Floats]:
        design = block.design.take_rows(rows)
        losses, slopes = block.slopes(design, thetas, folds, rows)
        return losses, _gradients(design, slopes)

    row_length = block.design.n_stored / block.design.n_rows + 1
    in_cache = SLICE_SCORES / (thetas.shape[0] * thetas.shape[1]) * row_length
    # Each slice has gradients of its own, which must not outweigh its values.
    slices = slices_of(block.design, max(in_cache, 8 * thetas.size))
    return reduce(add, map_in_threads(sums_of, slices, block.design.threads))


def _whole_gradients(block: FoldBlock, thetas: Floats, folds: Indices) -> Floats:
    whole, slopes = block.whole, block.slopes(block.design, thetas, folds, slice(None))[1]
    if not isinstance(whole, DenseDesign):
        return _gradients(whole, slopes)
    # Threads that shared out the rows of wide data would each need gradients of their own.
    gradients = np.empty((slopes.shape[1], whole.n_columns + 1))
    gradients[:, -1], by_model = slopes.sum(axis=0), slopes.T.copy()

    def fill(first: int) -> None:
        columns = slice(first, min(first + PANEL, whole.n_columns))
        products = by_model @ whole.matrix[:, columns].astype(np.float64, copy=False)
        np.subtract(products, gradients[:, -1:] * whole.shift[columns], out=gradients[:, columns])

    threads = threads_for(whole.n_stored * len(gradients), whole.threads)
    map_in_threads(fill, range(0, whole.n_columns, PANEL), threads)
    return gradients


def _gradients(design: Design, slopes: Floats) -> Floats:
    return np.column_stack([design.transposed_product(slopes), slopes.sum(axis=0)])
