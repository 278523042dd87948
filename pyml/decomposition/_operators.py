"""A design as two linear maps on a few vectors, which are held as rows."""

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._linalg import Design
from pyml._linalg.strips import strip_product
from pyml.decomposition._lanczos import Operator
from pyml.decomposition._sparse_product import sparse_product, transposed
from pyml.decomposition._subspaces import overlaps, scaled, subtract


def centred_products(
    products: tuple[Operator, Operator], centre: Floats, roots: Floats, threads: int
) -> tuple[Operator, Operator]:
    """The same for diag(roots) (design - centre), which is never formed."""
    (forward, backward), has_centre = products, centre.any()

    def to_rows(axes: Floats) -> Floats:
        scores = scaled(forward(axes), roots, threads)
        if has_centre:
            subtract(scores, overlaps(axes, centre[None], threads), roots[None], threads)
        return scores

    def to_columns(scores: Floats) -> Floats:
        sums = backward(scaled(scores, roots, threads))
        if has_centre:
            subtract(sums, overlaps(scores, roots[None], threads), centre[None], threads)
        return sums

    return to_rows, to_columns


def products_of(design: Design, is_rough: bool) -> tuple[Operator, Operator]:
    """Vectors times the design's transpose, and times the design.

    If `is_rough`, dense float32 is multiplied as it is, unless that overflows.
    """
    X, threads = design.matrix, design.threads
    if not isinstance(X, np.ndarray):
        by_column = transposed(X, threads)
        return (
            lambda axes: sparse_product(X, axes, threads),
            lambda scores: sparse_product(by_column, scores, threads),
        )

    def by_strips(matrix: Matrix, shift: Floats, vectors: Floats) -> Floats | None:
        if X.dtype == np.float32 and not is_rough:
            return None
        # At a size near one, the vectors neither overflow float32 nor vanish in it.
        unit = np.abs(vectors).max() or 1.0
        rounded = (vectors / unit).astype(X.dtype, copy=False)
        products, is_finite = strip_product(matrix, rounded, threads, shift)
        return np.multiply(products.T, unit, dtype=np.float64, order="C") if is_finite else None

    def forward(axes: Floats) -> Floats:
        if (scores := by_strips(X, design.shift, axes)) is not None:
            return scores
        return np.ascontiguousarray(design.product(axes, np.zeros(len(axes))).T)

    def backward(scores: Floats) -> Floats:
        sums = by_strips(X.T, design.shift[:, None], scores)
        return design.transposed_product(scores.T) if sums is None else sums

    return forward, backward
