"""Each fold's Hessian in its working set, which grows as columns join."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._source import add
from pyml.linear._path.assignment import TRAINING
from pyml.linear._path.fold_block import FoldBlock, slices_of, threads_for
from pyml.linear._path.folds import Fits, Folds
from pyml.linear._problem.curvature import Curvature, Mask

COPY_COST = 16  # multiplications that take as long as copying a value
SLICE_VALUES = 2**22  # 32 MB, from which each thread copies its columns


class Hessian(NamedTuple):
    """In the entries [outputs, columns] of theta, taken at `theta`."""

    outputs: Indices
    columns: Indices
    matrix: Floats
    theta: Floats

    def renumbered(self, positions: Indices, width: int) -> "Hessian":
        """For a theta of this width, in which column j lies at positions[j], or is gone if -1."""
        theta, is_kept = np.zeros((len(self.theta), width)), positions >= 0
        theta[:, positions[is_kept]] = self.theta[:, is_kept]
        return self._replace(columns=positions[self.columns], theta=theta)


def take_hessians(folds: Folds, fits: Fits, masks: Mask) -> dict[int, list[Hessian]]:
    """By fold, at its fit and in its mask: one for each output, unless they are coupled."""
    parts = [_parts(masks[fold], folds.problem.loss.is_coupled) for fold in fits.folds]
    matrices = folds.blocks.map(_matrices, fits.thetas, fits.folds, parts).reduce(add)
    hessians: dict[int, list[Hessian]] = {fold: [] for fold in fits.folds.tolist()}
    for i, found in enumerate(hessians.values()):
        for mask, matrix in zip(parts[i], matrices[i], strict=True):
            outputs, columns = np.nonzero(mask)
            found.append(Hessian(outputs, columns, matrix, fits.thetas[i]))
    return hessians


def extend_hessians(folds: Folds, hessians: dict[int, list[Hessian]], masks: Mask) -> None:
    """Bring the Hessians of a lone output on dense columns to new masks, at the same thetas."""
    kept, orders = {}, {}
    for fold, (old,) in hessians.items():
        wanted = np.flatnonzero(masks[fold])
        kept[fold] = np.flatnonzero(np.isin(old.columns, wanted))
        orders[fold] = np.append(old.columns[kept[fold]], np.setdiff1d(wanted, old.columns))
    tasks = [(fold, hessians[fold][0].theta, orders[fold], len(kept[fold])) for fold in hessians]
    borders = dict(zip(hessians, folds.blocks.map(_borders, tasks).reduce(add), strict=True))

    def join(fold: int) -> None:
        (old,), columns, n_kept = hessians[fold], orders[fold], len(kept[fold])
        matrix = np.empty((len(columns), len(columns)))
        matrix[:n_kept, :n_kept] = old.matrix.take(kept[fold], axis=0).take(kept[fold], axis=1)
        matrix[n_kept:], matrix[:, n_kept:] = borders[fold], borders[fold].T
        hessians[fold] = [Hessian(0 * columns, columns, matrix, old.theta)]

    work = COPY_COST * sum(len(order) ** 2 for order in orders.values())
    map_in_threads(join, list(hessians), threads_for(work, folds.problem.threads))


def _parts(mask: Mask, is_coupled: bool) -> list[Mask]:
    if is_coupled:
        return [mask] if mask.any() else []
    outputs = np.arange(len(mask))[:, None]
    return [mask & (outputs == k) for k in np.flatnonzero(mask.any(axis=1))]


def _curvature(block: FoldBlock, theta: Floats, fold: int, rows: slice) -> Curvature:
    design, y = block.design.take_rows(rows), block.rows.y[rows]
    shares = block.shares(TRAINING, fold, rows)[:, None]
    if block.loss.is_quadratic:
        return Curvature(design, y, np.broadcast_to(shares, (len(y), len(theta))), None)
    scores = block.scores(design, theta[None], rows)[:, 0]
    with np.errstate(all="ignore"):
        diagonal = np.where(shares > 0, block.loss.derivatives(y, scores)[1], 0) * shares
    means = block.loss.coupling(scores)
    return Curvature(design, y, diagonal, None if means is None else np.sqrt(shares) * means)


def _matrices(
    block: FoldBlock, thetas: Floats, folds: Indices, masks: list[list[Mask]]
) -> list[list[Floats]]:
    def of_model(rows: slice, i: int) -> list[Floats]:
        return _curvature(block, thetas[i], folds[i], rows).matrices(masks[i]) if masks[i] else []

    width = sum(mask.sum() for parts in masks for mask in parts)
    return _sum_over_slices(block, of_model, range(len(folds)), block.design.n_stored * width)


def _borders(block: FoldBlock, tasks: list[tuple[int, Floats, Indices, int]]) -> list[Floats]:
    """For each fold, the rows of its Hessian in these columns that follow the first `n_kept`."""

    def of_task(rows: slice, task: tuple[int, Floats, Indices, int]) -> Floats:
        fold, theta, columns, n_kept = task
        if n_kept == len(columns):
            return np.empty((0, n_kept))
        curvature = _curvature(block, theta, fold, rows)
        is_intercept = columns == block.design.n_columns
        values = curvature.design.dense_columns(np.where(is_intercept, 0, columns))
        values[is_intercept] = 1
        border: Floats = (values[n_kept:] * curvature.diagonal.T) @ values.T
        return border

    work = block.design.n_rows * sum(len(task[2]) ** 2 for task in tasks)
    return _sum_over_slices(block, of_task, tasks, work)


def _sum_over_slices(
    block: FoldBlock, statistic: Callable[[slice, Any], Any], items: Sequence[Any], work: float
) -> list[Any]:
    """For all items side by side. Between two slices of rows, Ctrl-C can land."""
    threads, slices = threads_for(work, block.design.threads), slices_of(block.design, SLICE_VALUES)
    return reduce(add, (map_in_threads(partial(statistic, s), items, threads) for s in slices))
