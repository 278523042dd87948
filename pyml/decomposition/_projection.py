"""Rows times axes, in the precision of the rows."""

from functools import cached_property

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._errors import require_finite
from pyml._linalg.strips import strip_product
from pyml.decomposition._sparse_product import sparse_product


class Projection:
    """The map from x to (x - origin) @ axes.T."""

    def __init__(self, origin: Floats, axes: Floats) -> None:
        self.origin, self.axes = origin, np.ascontiguousarray(axes)

    def __call__(self, X: Matrix, threads: int) -> Matrix:
        """The scores, which must be finite."""
        if isinstance(X, np.ndarray):
            shift, axes, bias = self._singles if X.dtype == np.float32 else self._doubles
            scores, is_finite = strip_product(X, axes, threads, shift, bias)
            if is_finite:
                return scores
            require_finite(X)
            # The scores may fit float32 although the axes or the terms do not.
            scores = strip_product(X.astype(np.float64), self.axes, threads, self.origin)[0]
        else:
            products = sparse_product(X, self.axes, threads)
            scores = np.subtract(products.T, np.einsum("kj,j", self.axes, self.origin), order="C")
        with np.errstate(over="ignore"):
            scores = scores.astype(X.dtype, copy=False)
        if not np.isfinite(scores).all():
            require_finite(X)
            raise ValueError(f"The scores of X overflow {X.dtype}.")
        return scores

    @cached_property
    def _doubles(self) -> tuple[Matrix, Matrix, Floats]:
        return self.origin, self.axes, np.zeros(len(self.axes))

    @cached_property
    def _singles(self) -> tuple[Matrix, Matrix, Floats]:
        """The origin's rounding error goes into a bias, so a large origin costs no digits."""
        with np.errstate(all="ignore"):
            shift = self.origin.astype(np.float32)
            bias = np.einsum("kj,j", self.axes, shift - self.origin)
            return shift, self.axes.astype(np.float32), bias
