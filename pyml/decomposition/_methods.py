"""The ways to find the scatter of a matrix, and the choice among them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._linalg import Design
from pyml._moments import ColumnMoments, column_moments
from pyml._moments.sufficient import SufficientStatistics
from pyml._source import Block, Source
from pyml.decomposition._lanczos import Lanczos, Operator
from pyml.decomposition._rounded import RoundedCovariance, suits_rounding
from pyml.decomposition._scatter import MAX_EXACT_COLUMNS, Scatter, with_direction, with_spares
from pyml.decomposition._sparse_product import sparse_product
from pyml.decomposition._subspaces import combine, orthonormal_beyond, singular_axes

FIRST_GUESS = 32  # axes to try for a share of the variance
MAX_COMPONENT_VALUES = 2**29


class Goal(NamedTuple):
    """The leading axes about the mean, or about zero: `n_axes`, a `share` of variance, or all."""

    n_axes: int | None
    share: float
    centred: bool
    tol: float
    seed: int

    def most(self, n_rows: int, n_columns: int) -> int:
        """The most axes that can be needed."""
        return self.n_axes or min(n_rows, n_columns)


def find_scatter(source: Source, goal: Goal, threads: int) -> Scatter:
    """A scatter that is good for the goal, by the method that costs least."""
    whole, n_columns = source.whole, source.n_columns
    if whole is None:
        rounded = _by_rounding(source, goal.most(n_columns, n_columns), goal, threads)
        return rounded or merged_scatter(source, goal)
    most = goal.most(*whole.X.shape)
    count = FIRST_GUESS if goal.share and _iterates(whole.X, FIRST_GUESS) else most
    while True:
        _check_size(count, n_columns)
        scatter = _by_rounding(source, count, goal, threads) or _scatter_for(whole, count, goal)
        if count == most or scatter.share_kept >= goal.share:
            return scatter
        count = min(3 * count, most)


def merged_scatter(source: Source, goal: Goal) -> Scatter:
    """A scatter that keeps all that it can of each block, so that it merges well with others."""
    scatters = source.blocks.map(_block_scatter, goal)
    return scatters.reduce_lists(partial(merge_scatters, goal=goal), source.n_columns**2)


def merge_scatters(parts: list[Scatter], goal: Goal, threads: int = 1) -> Scatter:
    """The scatter of all the parts' rows. A large one keeps only its leading directions."""
    merged = Scatter.merged(parts, threads)
    count = with_spares(goal.most(merged.n_rows, len(merged.origin)))
    if merged.root.size <= MAX_EXACT_COLUMNS**2 or len(merged.root) <= count:
        return merged
    return merged.within(singular_axes(merged.root, count, threads)[1], threads)


def _block_scatter(block: Block, goal: Goal) -> Scatter | None:
    n_columns = block.X.shape[1]
    count = with_spares(goal.most(*block.X.shape)) if n_columns > MAX_EXACT_COLUMNS else n_columns
    _check_size(min(count, *block.X.shape), n_columns)
    return _scatter_for(block, count, goal) if block.has_weight else None


def _scatter_for(block: Block, n_axes: int, goal: Goal) -> Scatter:
    if _iterates(block.X, n_axes):
        return _by_iteration(block, n_axes, goal)
    n_rows, n_columns = block.X.shape
    return _by_gram(block) if n_rows > n_columns else _by_rows(block)


def _iterates(X: Matrix, n_axes: int) -> bool:
    """Iteration takes some products per axis, and a Gram matrix one per column.

    The constants are where their measured times cross.
    """
    n_rows, n_columns = X.shape
    if isinstance(X, np.ndarray):
        return bool(min(n_rows, n_columns) > 600 + 20 * n_axes)
    return bool(n_rows > 100 + 4 * n_axes if n_rows <= n_columns else n_columns > 300 + 8 * n_axes)


def _by_rounding(source: Source, n_axes: int, goal: Goal, threads: int) -> Scatter | None:
    form = source.dense_form
    if not (form and form[1] == np.float32 and suits_rounding(form[0], source.n_columns, n_axes)):
        return None
    rounded = source.blocks.map(RoundedCovariance.of).reduce(RoundedCovariance.merge)
    return rounded.scatter(n_axes, goal.centred, threads)


def _by_gram(block: Block) -> Scatter:
    statistics = _statistics(block.X, block)
    variance, root = np.maximum(statistics.gram.diagonal(), 0), statistics.triangle.root()
    columns = statistics.origin[:-1], statistics.offset[:-1], variance[:-1], root[:, :-1]
    return Scatter(statistics.total_weight, statistics.n_rows, *columns, _precision(block))


def _by_rows(block: Block) -> Scatter:
    moments = column_moments(block.X, block.weights, block.threads)
    shares = _shares(block, moments)
    counted = np.flatnonzero(shares)
    rows = block.X if len(counted) == len(shares) else block.X[counted]
    rows = (rows if isinstance(rows, np.ndarray) else rows.toarray()) - moments.design.shift
    rows -= moments.offset
    roots = np.sqrt(shares[counted])[:, None]
    # Centred rows are dependent. A reflection that maps `roots` to the first row empties it.
    rows[1:] -= rows[0] * (roots[0] / (1 + roots[0]))
    rows *= roots
    return _scatter(block, moments, rows[1:])


def _by_iteration(block: Block, n_axes: int, goal: Goal) -> Scatter:
    moments = column_moments(block.X, block.weights, block.threads)
    design, (n_rows, n_columns) = moments.design, block.X.shape
    centre = moments.offset if goal.centred else -design.shift
    # Scaled to a norm of one, the operator can be applied to its own results without overflow.
    size = moments.variance.sum() + (0 if goal.centred else moments.mean @ moments.mean)
    roots, rng = np.sqrt(_shares(block, moments) / (size or 1)), np.random.default_rng(goal.seed)

    forward, backward = _products(design)

    def to_rows(axes: Floats) -> Floats:
        scores = forward(axes)
        scores -= (axes @ centre)[:, None]
        scores *= roots
        return scores

    def to_columns(scores: Floats) -> Floats:
        factors = scores * roots
        sums = backward(factors)
        sums -= factors.sum(axis=1)[:, None] * centre
        return sums

    def draw(count: int) -> Floats:
        return rng.standard_normal((count, n_columns))

    # The shorter side has the smaller basis. Either start ignores the order of the rows.
    if n_rows >= n_columns:
        basis = Lanczos(
            lambda axes: to_columns(to_rows(axes)), draw, n_columns, goal.tol, block.threads
        ).leading(n_axes)
    else:
        scores = Lanczos(
            lambda scores: to_rows(to_columns(scores)),
            lambda count: to_rows(draw(count)),
            n_rows,
            goal.tol,
            block.threads,
        ).leading(n_axes)
        basis = to_columns(scores) if len(scores) else draw(1)
        basis = orthonormal_beyond(basis, basis[:0], block.threads)
    if not goal.centred:  # so that the mean's share of the squares can be added back exactly
        basis = with_direction(basis, moments.mean, block.threads)
    root = basis
    if len(basis):
        inner = _statistics(forward(basis).T, block).triangle.root()[:, :-1]
        root = combine(inner, basis, block.threads)
    return _scatter(block, moments, root)


def _shares(block: Block, moments: ColumnMoments) -> Floats:
    weights = np.ones(block.X.shape[0]) if block.weights is None else block.weights
    return weights / moments.total_weight


def _precision(block: Block) -> float:
    return float(np.finfo(block.X.dtype).eps)


def _scatter(block: Block, moments: ColumnMoments, root: Floats) -> Scatter:
    columns = moments.design.shift, moments.offset, moments.variance
    return Scatter(moments.total_weight, block.n_counted, *columns, root, _precision(block))


def _products(design: Design) -> tuple[Operator, Operator]:
    """Vectors, as rows, times the design's transpose, and times the design."""
    if isinstance(design.matrix, np.ndarray):
        return (
            lambda axes: np.ascontiguousarray(design.product(axes, np.zeros(len(axes))).T),
            lambda scores: design.transposed_product(scores.T),
        )
    transposed = design.matrix.T.tocsr()
    return (
        lambda axes: sparse_product(design.matrix, axes, design.threads),
        lambda scores: sparse_product(transposed, scores, design.threads),
    )


def _statistics(X: Matrix, block: Block) -> SufficientStatistics:
    """They always have a target: here, a last column of zeros."""
    return SufficientStatistics.of(X, np.zeros((X.shape[0], 1)), block.weights, block.threads)


def _check_size(n_axes: int, n_columns: int) -> None:
    if n_axes * n_columns > MAX_COMPONENT_VALUES:
        raise ValueError(
            f"{n_axes:,} components of {n_columns:,} columns would take over 4 GB; "
            "lower n_components."
        )
