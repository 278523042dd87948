"""One block's part of the folds: its sums of the losses and gradients of many models."""

from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._linalg import DenseDesign, Design
from pyml._loss import Loss
from pyml._source import add
from pyml.linear._path.assignment import HELD_OUT, TRAINING, Counts
from pyml.linear._path.fold_step import FoldStep
from pyml.linear._problem import RowBlock, Rows

SLICE_SCORES, FEWEST_SLICE_ROWS = 2**16, 256  # 512 KB stay in cache; fewer rows would starve BLAS
PANEL = 1024  # columns, whose gradients stay in cache
FEWEST_SHARED_MULTIPLICATIONS = 5e7  # below this, threads would only take turns at the GIL
# One wild value in a held-out row must not decide alone. This is the log loss of a probability
# that cannot be told from zero beside 1.
MAX_CLASS_LOSS = 36.0


class FoldBlock(NamedTuple):
    """y is measured from the problem's origin, and `totals` are the folds' weights in all blocks.

    `design` may hold only some columns of the `whole`. Model i has `thetas[i]` and `folds[i]`.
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

    def narrowed(self, columns: Indices) -> Self:
        return self._replace(design=self.whole.take_columns(columns))

    def shares(self, role: int, folds: int | slice, rows: slice = slice(None)) -> Floats:
        """Each row's share of the weight that a fold trains on, or holds out."""
        shares: Floats = self.counts[role, folds, rows] / self.totals[role, folds, None]
        return shares if self.rows.weights is None else shares * self.rows.weights[rows]

    def scores(self, design: Design, thetas: Floats, rows: slice) -> Floats:
        """By row, model and output, from the design of these rows."""
        scores: Floats = design.product(*_coef_and_bias(thetas))
        scores = scores.reshape(design.n_rows, *thetas.shape[:2])
        return scores if self.rows.offsets is None else scores + self.rows.offsets[rows, None]

    def evaluate(self, thetas: Floats, folds: Indices) -> tuple[Floats, Floats]:
        """The training and held-out losses, and the gradients of the first."""
        sums_of = partial(self._evaluate_slice, thetas, folds)
        return reduce(add, map_in_threads(sums_of, self._slices(thetas), self.design.threads))

    def whole_gradients(self, thetas: Floats, folds: Indices) -> Floats:
        """In all columns, where the weights that `design` lacks are zero."""
        whole, slopes = self.whole, np.empty((self.whole.n_rows, len(thetas) * thetas.shape[1]))

        def find_slopes(rows: slice) -> None:
            scores = self.scores(self.design.take_rows(rows), thetas, rows)
            slopes[rows] = self._slopes(scores, folds, rows)

        map_in_threads(find_slopes, self._slices(thetas), whole.threads)
        if not isinstance(whole, DenseDesign) or whole.n_rows > whole.n_columns:
            return np.column_stack([whole.transposed_product(slopes), slopes.sum(axis=0)])
        # Threads that shared out the rows of wide data would each need gradients of their own.
        gradients, by_model = np.empty((slopes.shape[1], whole.n_columns + 1)), slopes.T.copy()
        gradients[:, -1] = slopes.sum(axis=0)

        def fill(first: int) -> None:
            columns = slice(first, min(first + PANEL, whole.n_columns))
            products = by_model @ whole.matrix[:, columns].astype(np.float64, copy=False)
            np.subtract(products, gradients[:, -1:] * whole.shift[columns], gradients[:, columns])

        threads = threads_for(whole.n_stored * len(gradients), whole.threads)
        map_in_threads(fill, range(0, whole.n_columns, PANEL), threads)
        return gradients

    def _slices(self, thetas: Floats) -> list[slice]:
        in_cache = SLICE_SCORES / (len(thetas) * thetas.shape[1]) * _row_length(self.design)
        # Each slice has gradients of its own, which must not outweigh its values.
        return slices_of(self.design, max(in_cache, 8 * thetas.size))

    def _evaluate_slice(self, thetas: Floats, folds: Indices, rows: slice) -> tuple[Floats, Floats]:
        design, y = self.design.take_rows(rows), self.rows.y[rows]
        training, held_out = (self.shares(role, slice(None), rows) for role in (TRAINING, HELD_OUT))
        with np.errstate(all="ignore"):  # a trial step may leave the loss's domain, and is refused
            if self.loss.is_compiled:
                step = FoldStep(self.loss, y, self.rows.offsets_of(rows), training, folds)
                _, *gradients = design.sweep(*_coef_and_bias(thetas), step)
                values = step.values - self.loss.least_value(y)
            else:
                scores = self.scores(design, thetas, rows)
                slopes = self._slopes(scores, folds, rows)
                gradients = [design.transposed_product(slopes), slopes.sum(axis=0)]
                values = self.loss.value(*_side_by_side(y, scores)).reshape(len(y), -1).T
            capped = np.minimum(values, MAX_CLASS_LOSS) if self.loss.n_classes else values
            losses = np.array([_sum(values, training[folds]), _sum(capped, held_out[folds])])
        return losses, np.column_stack(gradients)

    def _slopes(self, scores: Floats, folds: Indices, rows: slice) -> Floats:
        """The derivatives of the training losses by the scores, with a row for each row."""
        shares = self.shares(TRAINING, slice(None), rows)[folds].T[..., None]
        with np.errstate(all="ignore"):
            slopes = self.loss.gradient(*_side_by_side(self.rows.y[rows], scores))
            weighted = np.where(shares > 0, slopes.reshape(scores.shape) * shares, 0)
        return weighted.reshape(len(scores), -1)


def threads_for(work: float, threads: int) -> int:
    """For tasks of so many multiplications in all."""
    return threads if work > FEWEST_SHARED_MULTIPLICATIONS else 1


def slices_of(design: Design, n_values: float, n_rows: int | None = None) -> list[slice]:
    """Runs of rows that hold about so many values: of all rows, or of a list of `n_rows`."""
    step = max(int(n_values / _row_length(design)), FEWEST_SLICE_ROWS)
    stop = design.n_rows if n_rows is None else n_rows
    return [slice(start, start + step) for start in range(0, stop, step)]


def _row_length(design: Design) -> float:
    return design.n_stored / design.n_rows + 1


def _coef_and_bias(thetas: Floats) -> tuple[Floats, Floats]:
    """Of one model with the outputs of all."""
    flat = thetas.reshape(-1, thetas.shape[-1])
    return flat[:, :-1], flat[:, -1].copy()


def _side_by_side(y: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Targets and scores in which each row comes once for each model."""
    return np.repeat(y, scores.shape[1], axis=0), scores.reshape(-1, scores.shape[2])


def _sum(values: Floats, shares: Floats) -> Floats:
    """For each model. A row without weight adds nothing, whatever it holds."""
    sums: Floats = np.einsum("mi,mi->m", values, shares)
    if not np.isfinite(sums).all():
        sums = np.einsum("mi,mi->m", np.where(shares > 0, values, 0), shares)
    return sums
