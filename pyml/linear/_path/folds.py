"""The folds of a problem. They copy no rows, and one pass over X serves any number of models."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Data, Floats, Indices
from pyml._folds import Fold
from pyml._source import Blocks, add
from pyml.linear._path.assignment import HELD_OUT, TRAINING, count_rows
from pyml.linear._path.fold_block import FoldBlock
from pyml.linear._problem import RowProblem

SPARE_SHARE, FEWEST_SPARE_VALUES = 1 / 3, 2**25  # of the size of X, but at least 256 MB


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
        counts = count_rows(splits, y, weights, problem.loss)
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
        return len(self.totals[TRAINING])

    @property
    def spare_values(self) -> float:
        """How many numbers the folds' square matrices may hold."""
        return max(self.problem.columns.n_bytes / 8 * SPARE_SHARE, FEWEST_SPARE_VALUES)

    @property
    def affordable_strengths(self) -> int:
        """How many to fit at once, with about four arrays of weights for each model."""
        return max(int(self.spare_values / (4 * len(self) * np.prod(self.problem.shape))), 1)

    @property
    def held_out_shares(self) -> Floats:
        """Each fold's share of the weight that all hold out."""
        shares: Floats = self.totals[HELD_OUT, :-1] / self.totals[HELD_OUT, :-1].sum()
        return shares

    def narrowed(self, columns: Indices) -> Self:
        """With a copy of only these columns."""
        return replace(self, blocks=self.blocks.map(FoldBlock.narrowed, columns))

    def evaluate(self, thetas: Floats, folds: Indices) -> Fits:
        losses, gradients = self.blocks.map(FoldBlock.evaluate, thetas, folds).reduce(add)
        # What comes over the network is read-only.
        training, held_out = losses.copy()
        return Fits(folds, thetas, training, held_out, gradients.reshape(thetas.shape).copy())

    def whole_gradients(self, thetas: Floats, folds: Indices) -> Floats:
        """The gradients in all columns, of models whose other weights are zero.

        They lose digits in columns far from zero, and serve only to screen.
        """
        gradients: Floats = self.blocks.map(FoldBlock.whole_gradients, thetas, folds).reduce(add)
        return gradients.reshape(len(folds), thetas.shape[1], -1)
