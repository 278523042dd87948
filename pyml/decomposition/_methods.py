"""The ways to find the scatter of a matrix, and the choice among them."""

from dataclasses import dataclass

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._linalg import Design
from pyml._moments import ColumnMoments, column_moments
from pyml._moments.sketch import Sketch
from pyml.decomposition._lanczos import Lanczos, Operator
from pyml.decomposition._rounded import RoundedCovariance, suits_rounding
from pyml.decomposition._scatter import Scatter, with_direction
from pyml.decomposition._sparse_product import sparse_product
from pyml.decomposition._subspaces import combine, orthonormal_beyond


@dataclass(frozen=True)
class Problem:
    """Find the leading axes of weighted rows, about their mean if `centred`."""

    matrix: Matrix
    weights: Floats | None
    centred: bool
    tol: float
    rng: np.random.Generator | int
    threads: int

    def scatter(self, n_axes: int, may_round: bool = False) -> Scatter:
        """A scatter that is good for this many axes, by the method that costs least."""
        n_rows, n_columns = self.matrix.shape
        may_round &= isinstance(self.matrix, np.ndarray) and self.matrix.dtype == np.float32
        may_round &= suits_rounding(n_rows, n_columns, n_axes)
        if may_round and (rounded := self._by_rounding(n_axes)):
            return rounded
        if self.iterates_for(n_axes):
            return self._by_iteration(n_axes)
        return self._by_gram() if n_rows > n_columns else self._by_rows()

    def iterates_for(self, n_axes: int) -> bool:
        """Iteration takes some products per axis; a Gram matrix, one per column."""
        is_dense = isinstance(self.matrix, np.ndarray)
        n_rows, n_columns = self.matrix.shape
        if not is_dense and n_rows <= n_columns:
            return bool(n_rows > 100 + 4 * n_axes)
        return bool(min(n_rows, n_columns) > (600 + 20 * n_axes if is_dense else 300 + 8 * n_axes))

    def _by_gram(self) -> Scatter:
        sketch = _sketch(self.matrix, self.weights, self.threads)
        return Scatter.of_sketch(sketch, self._n_counted(), self._precision())

    def _by_rows(self) -> Scatter:
        moments = column_moments(self.matrix, self.weights, self.threads)
        shares = self._shares(moments)
        counted = np.flatnonzero(shares)
        rows = self.matrix if len(counted) == len(shares) else self.matrix[counted]
        rows = (rows if isinstance(rows, np.ndarray) else rows.toarray()) - moments.design.shift
        rows -= moments.offset
        roots = np.sqrt(shares[counted])[:, None]
        # Centred rows are dependent. A reflection that maps `roots` to the first row empties it.
        rows[1:] -= rows[0] * (roots[0] / (1 + roots[0]))
        rows *= roots
        return self._result(moments, rows[1:])

    def _by_rounding(self, n_axes: int) -> Scatter | None:
        rounded = RoundedCovariance.of(self.matrix, self.weights, self.threads)
        return rounded.scatter(n_axes, self.centred, self.threads)

    def _by_iteration(self, n_axes: int) -> Scatter:
        moments = column_moments(self.matrix, self.weights, self.threads)
        design, (n_rows, n_columns) = moments.design, self.matrix.shape
        centre = moments.offset if self.centred else -design.shift
        # Scaled to a norm of one, the operator can be applied to its own results without overflow.
        size = moments.variance.sum() + (0 if self.centred else moments.mean @ moments.mean)
        roots, rng = np.sqrt(self._shares(moments) / (size or 1)), np.random.default_rng(self.rng)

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
                lambda axes: to_columns(to_rows(axes)), draw, n_columns, self.tol, self.threads
            ).leading(n_axes)
        else:
            scores = Lanczos(
                lambda scores: to_rows(to_columns(scores)),
                lambda count: to_rows(draw(count)),
                n_rows,
                self.tol,
                self.threads,
            ).leading(n_axes)
            basis = to_columns(scores) if len(scores) else draw(1)
            basis = orthonormal_beyond(basis, basis[:0], self.threads)
        if not self.centred:  # so that the mean's share of the squares can be added back exactly
            basis = with_direction(basis, moments.mean, self.threads)
        root = basis
        if len(basis):
            inner = _sketch(forward(basis).T, self.weights, self.threads).triangle.root()[:, :-1]
            root = combine(inner, basis, self.threads)
        return self._result(moments, root)

    def _shares(self, moments: ColumnMoments) -> Floats:
        weights = np.ones(self.matrix.shape[0]) if self.weights is None else self.weights
        return weights / moments.total_weight

    def _n_counted(self) -> int:
        return int(self.matrix.shape[0] if self.weights is None else np.count_nonzero(self.weights))

    def _precision(self) -> float:
        return float(np.finfo(self.matrix.dtype).eps)

    def _result(self, moments: ColumnMoments, root: Floats) -> Scatter:
        columns = moments.design.shift, moments.offset, moments.variance
        return Scatter(moments.total_weight, self._n_counted(), *columns, root, self._precision())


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


def _sketch(X: Matrix, weights: Floats | None, threads: int) -> Sketch:
    """A sketch always has a target: here, a last column of zeros."""
    return Sketch.of(X, np.zeros((X.shape[0], 1)), weights, threads)
