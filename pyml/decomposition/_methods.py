"""The ways to find the scatter of a matrix, and the choice among them."""

from functools import partial

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._linalg.strips import row_products, strip_product
from pyml._moments import ColumnMoments, column_moments
from pyml._moments.sufficient import SufficientStatistics
from pyml._source import Block, Source
from pyml.decomposition._covariance import Covariance, suits_rounding
from pyml.decomposition._goal import SINGLE, Goal, Precision
from pyml.decomposition._lanczos import Lanczos, Operator, leading_axes
from pyml.decomposition._operators import centred_products, products_of
from pyml.decomposition._scatter import (
    MAX_EXACT_COLUMNS,
    MAX_KEPT_COLUMNS,
    Scatter,
    Spectrum,
    with_direction,
    with_spares,
)
from pyml.decomposition._subspaces import combine, orthonormal_beyond, singular_axes

FIRST_GUESS = 32  # axes to try for a share of the variance
MAX_COMPONENT_VALUES = 2**29
MAX_GRAM_SIDE = 4096  # 128 MiB


def find_spectrum(source: Source, goal: Goal, threads: int) -> Spectrum:
    """The axes that the goal asks for, by the method that costs least."""
    whole, n_columns = source.whole, source.n_columns
    if whole is None:
        found = _by_rounded_blocks(source, goal, threads)
        return found or Spectrum.of(merged_scatter(source, goal), goal, threads)
    most = goal.most(*whole.X.shape)
    count = FIRST_GUESS if goal.share and _iterates(whole.X, FIRST_GUESS) else most
    while True:
        _check_size(count, n_columns)
        found = _by_own_precision(whole, count, goal)
        found = found or Spectrum.of(_scatter_for(whole, count, goal), goal, threads)
        if count == most or np.square(found.spreads).sum() >= goal.share * found.total_variance:
            return found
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

    The constants are measured times, or where those cross.
    """
    n_rows, n_columns = X.shape
    if not isinstance(X, np.ndarray):
        return bool(
            n_rows > 100 + 4 * n_axes if n_rows <= n_columns else n_columns > 300 + 8 * n_axes
        )
    short, long = sorted(X.shape)
    if short <= 600 + 20 * n_axes:  # so the more exact method gets all that is quick either way
        return False
    # In nanoseconds for each value of X. The Gram matrix needs the same steps once it is formed.
    n_steps = 12 + 0.6 * n_axes
    by_gram = short * X.itemsize / 2000 + 0.2 * n_steps * short / long
    return bool(short > MAX_GRAM_SIDE or 0.05 * X.itemsize * n_steps < by_gram)


def _by_rounded_blocks(source: Source, goal: Goal, threads: int) -> Spectrum | None:
    """Only this shortcut gains enough to risk a second pass over rows that are not in memory."""
    form, n_columns = source.dense_form, source.n_columns
    if not form or n_columns > MAX_EXACT_COLUMNS:
        return None
    if not suits_rounding(form[0], n_columns, form[1], goal):
        return None
    covariance = source.blocks.map(Covariance.of, True).reduce(Covariance.merge)
    is_long = suits_rounding(covariance.n_rows, n_columns, form[1], goal)
    return covariance.spectrum(goal, threads) if is_long else None


def _by_own_precision(block: Block, n_axes: int, goal: Goal) -> Spectrum | None:
    """From products in the type of X, with no second look. None if they prove too coarse."""
    X = block.X
    if not isinstance(X, np.ndarray):
        return None
    if _iterates(X, n_axes):
        return _by_single_iteration(block, n_axes, goal) if X.dtype == np.float32 else None
    n_rows, n_columns = block.n_counted, X.shape[1]
    if n_rows <= n_columns:
        return _by_row_products(block, goal) if n_columns > MAX_KEPT_COLUMNS else None
    covariance = Covariance.of(block, suits_rounding(n_rows, n_columns, X.dtype, goal))
    return covariance and covariance.spectrum(goal, block.threads)


def _by_single_iteration(block: Block, n_axes: int, goal: Goal) -> Spectrum | None:
    scatter = _by_iteration(block, n_axes, goal, SINGLE.rounding)
    if not len(scatter.root):
        return None
    found = Spectrum.of(scatter, goal, block.threads)
    variances, total = found.spreads**2, found.total_variance
    if len(variances) < n_axes or variances[n_axes - 1] < SINGLE.least_variance:
        return None
    return found if not goal.centred or variances.sum() < (1 - SINGLE.least_share) * total else None


def _by_row_products(block: Block, goal: Goal) -> Spectrum | None:
    """For A, the weighted and centred rows: U from A A', then the axes from U'A."""
    if block.n_counted < len(block.X) and (weights := block.weights) is not None:
        column_moments(block.X, weights, block.threads)  # refuses what is not finite
        block = block._replace(X=block.X[weights > 0], weights=weights[weights > 0])
    X, threads, precision = block.X, block.threads, Precision.of(block.X)
    moments = column_moments(X, block.weights, threads)
    roots, shift = np.sqrt(_shares(block, moments)), moments.mean * goal.centred
    rank = len(X) - goal.centred
    count = min(goal.most(*X.shape), rank)
    with np.errstate(all="ignore"):
        gram = row_products(X, shift, threads)
        gram *= roots
        gram *= roots[:, None]
        found = leading_axes(gram, count, goal.share, precision, threads) if count else None
    if not found:
        return None
    variances, scores = found[0] ** 2, found[1]
    # The errors of A A' scale with all of the variance, and an axis gets the square of its part.
    bound = precision.least_share * gram.trace()
    is_rest_lost = goal.centred and len(scores) < rank and gram.trace() - variances.sum() < bound
    if variances[-1] < precision.least_share * bound or is_rest_lost:
        return None
    if goal.centred:  # what the rounding of the mean has added
        scores = scores - np.outer(scores @ roots, roots)
    factors = (scores * roots).astype(X.dtype)
    root = strip_product(X.T, factors, threads, shift[:, None])[0].T.astype(np.float64, "C")
    if goal.centred:
        return Spectrum.of(_scatter(block, moments, root), goal, threads)
    basis = orthonormal_beyond(root, root[:0], threads)
    return Spectrum.of(
        _within(block, moments, basis, goal, products_of(moments.design, is_rough=True)[0]),
        goal,
        threads,
    )


def _by_gram(block: Block) -> Scatter:
    statistics = _statistics(block.X, block)
    variance, root = np.maximum(statistics.gram.diagonal(), 0), statistics.triangle.root()
    columns = statistics.origin[:-1], statistics.offset[:-1], variance[:-1], root[:, :-1]
    return Scatter(
        statistics.total_weight, statistics.n_rows, *columns, Precision.of(block.X).rounding
    )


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


def _by_iteration(block: Block, n_axes: int, goal: Goal, noise: float = 0.0) -> Scatter:
    """With `noise`, from float32 products, and empty unless those resolve all the axes."""
    moments = column_moments(block.X, block.weights, block.threads)
    design, (n_rows, n_columns) = moments.design, block.X.shape
    centre = moments.offset if goal.centred else -design.shift
    # Scaled to a norm of one, the operator can be applied to its own results without overflow.
    size = moments.variance.sum() + (0 if goal.centred else moments.mean @ moments.mean)
    roots, rng = np.sqrt(_shares(block, moments) / (size or 1)), np.random.default_rng(goal.seed)

    products = products_of(design, is_rough=noise > 0)
    to_rows, to_columns = centred_products(products, centre, roots, block.threads)

    def draw(count: int) -> Floats:
        return rng.standard_normal((count, n_columns))

    # The shorter side has the smaller basis. Either start ignores the order of the rows.
    if n_rows >= n_columns:
        _, basis = Lanczos(
            lambda axes: to_columns(to_rows(axes)), draw, n_columns, goal.tol, block.threads, noise
        ).leading(n_axes)
    else:
        _, scores = Lanczos(
            lambda scores: to_rows(to_columns(scores)),
            lambda count: to_rows(draw(count)),
            n_rows,
            goal.tol,
            block.threads,
            noise,
        ).leading(n_axes)
        basis = to_columns(scores) if len(scores) else draw(1)
        basis = orthonormal_beyond(basis, basis[:0], block.threads)
    if noise and len(basis) < n_axes:
        return _scatter(block, moments, basis[:0])
    return _within(block, moments, basis, goal, products[0])


def _within(
    block: Block, moments: ColumnMoments, basis: Floats, goal: Goal, forward: Operator
) -> Scatter:
    """The scatter of the rows' projections on an orthonormal basis."""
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


def _scatter(block: Block, moments: ColumnMoments, root: Floats) -> Scatter:
    columns = moments.design.shift, moments.offset, moments.variance
    return Scatter(
        moments.total_weight, block.n_counted, *columns, root, Precision.of(block.X).rounding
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
