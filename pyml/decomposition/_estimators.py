"""Principal component analysis and the truncated singular value decomposition."""

import warnings
from dataclasses import KW_ONLY, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, TransformerTags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._data import (
    check_features,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from pyml._distances.projection import project_singles
from pyml._errors import require_finite
from pyml._linalg import DenseDesign
from pyml._linalg.base import StoreScores
from pyml._source import Source, in_memory
from pyml.decomposition._methods import Goal, find_scatter, merge_scatters, merged_scatter
from pyml.decomposition._scatter import Scatter
from pyml.decomposition._sparse_product import sparse_product
from pyml.decomposition._subspaces import completed

LARGEST_SINGLE = float(np.finfo(np.float32).max)
MAX_KEPT_VALUES = 2**18  # of the scatter that `fit` keeps for a later `partial_fit`


@with_parameters
class Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A projection on the leading axes of the rows, about their mean or about zero."""

    n_components: int | float | None = None
    _: KW_ONLY
    tol: float = 1e-4
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    components_: Floats = field(init=False)
    singular_values_: Floats = field(init=False)
    explained_variance_: Floats = field(init=False)
    explained_variance_ratio_: Floats = field(init=False)
    mean_: Floats = field(init=False)
    n_components_: int = field(init=False)
    _units_: Floats = field(init=False)  # of each score; zero silences it
    _scatter_: Scatter = field(init=False)

    _is_centred: ClassVar[bool]

    def _amend_tags(self, tags: Tags) -> None:
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the components. Only the ratios of the weights matter."""
        return self._fit(in_memory(X, None, sample_weight, self.n_jobs))

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add a batch of rows. Weights keep their ratios across batches.

        Up to 2,048 columns, any batches give the model that `fit` gives for all their rows. Wider
        data keep only twice the wanted directions between batches. `fit` itself keeps everything
        up to 512 columns, and beyond that, or where it rounds or iterates, just its components.
        """
        matrix, names = self._check_batch(X)
        goal = self._goal(matrix.shape[1])
        with self._computing(names) as threads:
            scatter = merged_scatter(in_memory(matrix, None, sample_weight, self.n_jobs), goal)
            if self.__sklearn_is_fitted__():
                scatter = merge_scatters([self._scatter_, scatter], goal, threads)
            self._set_fitted(matrix.shape[1], names, **self._fitted_from(scatter, goal, threads))
        return self

    def transform(self, X: Data) -> Matrix:
        """The scores of each row. They are float32 if X is."""
        matrix, names = self._check_new_features(X)
        factors = np.divide(1, self._units_, np.zeros(self.n_components_), where=self._units_ > 0)
        return self._project(matrix, names, self._origin(), self.components_ * factors[:, None])

    def inverse_transform(self, X: Data) -> Matrix:
        """The rows that have these scores, and nothing outside the components."""
        self._require_fitted()
        scores, names = check_features(X)
        if scores.shape[1] != self.n_components_:
            raise ValueError(f"X has {scores.shape[1]} scores, not {self.n_components_}.")
        axes = self.components_.T * self._units_
        rows = self._project(scores, names, np.zeros(self.n_components_), axes)
        rows += self._origin()
        return rows

    def reconstruct(self, X: Data) -> Matrix:
        """The nearest rows to X that the components can express: its low-rank approximation."""
        return self.inverse_transform(np.asarray(self.transform(X)))

    def _origin(self) -> Floats:
        return self.mean_ if self._is_centred else np.zeros(self.n_features_in_)

    def _project(self, X: Matrix, names: list[str] | None, origin: Floats, axes: Floats) -> Matrix:
        with self._computing(names) as threads:
            if not isinstance(X, np.ndarray):
                products = sparse_product(X, axes, threads).T
                scores = np.subtract(products, axes @ origin, order="C")
                is_finite = bool(np.isfinite(scores).all())
            elif X.dtype == np.float32 and np.abs(axes).max() < LARGEST_SINGLE:
                scores, is_finite = project_singles(X, origin, axes, threads)
            else:
                scores, bias = np.empty((len(X), len(axes))), np.zeros(len(axes))
                design, store = DenseDesign(X, threads, origin), StoreScores(scores)
                is_finite = not design.sweep(axes, bias, store, backward=False, skip_zeros=False)[0]
        if not is_finite or (scores.dtype != X.dtype and np.abs(scores).max() > LARGEST_SINGLE):
            require_finite(X, names)
            raise ValueError(f"The scores of X overflow {X.dtype}.")
        return scores.astype(X.dtype, copy=False)

    def _fit(self, source: Source) -> Self:
        source = source.numeric()
        goal = self._goal(source.n_columns)
        with self._computing(source.names) as threads:
            scatter = find_scatter(source, goal, threads)
            fitted = self._fitted_from(scatter, goal, threads)
            if scatter.root.size > MAX_KEPT_VALUES:
                fitted["_scatter_"] = scatter.within(fitted["components_"], threads)
        self._set_fitted(source.n_columns, source.names, **fitted)
        return self

    def _goal(self, n_columns: int) -> Goal:
        count, share = None, 0.0
        if self._is_centred and not isinstance(self.n_components, Integral | None):
            share = check_number("n_components, as a share,", self.n_components, 0, 1, above=True)
        elif self.n_components is not None:
            name = f"n_components, for n_features={n_columns},"
            count = check_integer(name, self.n_components, 1, n_columns)
        tol = check_number("tol", self.tol, 1e-12, 1)
        return Goal(count, share, self._is_centred, tol, _seed(self.random_state))

    def _fitted_from(self, scatter: Scatter, goal: Goal, threads: int) -> dict[str, Any]:
        count, share = goal.most(scatter.n_rows, len(scatter.origin)), goal.share
        found, axes = scatter.axes(count, self._is_centred, threads)
        total = scatter.variance.sum()
        variances = found**2 if self._is_centred else np.square(scatter.root @ axes.T).sum(axis=0)
        if share:
            enough = np.searchsorted(np.cumsum(variances), share * total * (1 - 1e-12)) + 1
            count = max(1, min(int(enough), len(found)))
        axes = _with_stable_signs(completed(axes[:count], count, threads))
        spreads, explained = np.zeros((2, count))
        spreads[: len(found)], explained[: len(found)] = found[:count], variances[:count]
        n_rows = scatter.n_rows
        unbiased = explained * (n_rows / max(n_rows - 1, 1))
        return {
            "components_": axes,
            "singular_values_": spreads * np.sqrt(n_rows),
            "explained_variance_": unbiased,
            "explained_variance_ratio_": explained / (total or 1),
            "mean_": scatter.mean,
            "n_components_": count,
            "_units_": self._score_units(scatter, axes, unbiased),
            "_scatter_": scatter,
        }

    def _score_units(self, scatter: Scatter, axes: Floats, variances: Floats) -> Floats:
        return np.ones(len(axes))


@with_parameters
class RerePCA(Decomposition):
    """Principal component analysis: the directions in which the rows vary most.

    The method follows the shape: a Gram matrix of the shorter side, at ``n_rows * n_features *
    min(n_rows, n_features) / 2`` multiplications, or Lanczos iteration where that costs less.
    Sparse input is centred implicitly. Each component's largest entry is positive.

    Parameters
    ----------
    n_components : int, float or None, default None
        A count, or the share of the variance to keep. None keeps ``min(n_rows, n_features)``.
    whiten : bool, default False
        Scale each score to variance 1. Where there is no variance, the score is 0.
    tol : float, default 1e-4
        Iteration stops once every residual is under this share of its variance.
    random_state : int or None, default 0
        Seeds the start of the iteration.
    n_jobs : int, optional

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        Variances divide by the number of rows less 1, with the weights scaled to a mean of 1.
    singular_values_ : ndarray of shape (n_components,)
    mean_ : ndarray of shape (n_features,)
    n_components_ : int

    Examples
    --------
    >>> RerePCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_
    array([[0.6, 0.8]])
    """

    _: KW_ONLY
    whiten: bool = False

    _is_centred: ClassVar[bool] = True

    def _score_units(self, scatter: Scatter, axes: Floats, variances: Floats) -> Floats:
        if not check_flag("whiten", self.whiten):
            return np.ones(len(axes))
        spreads = np.sqrt(variances)
        sizes = np.hypot(np.sqrt(scatter.variance), scatter.mean)
        rounding = scatter.precision * np.hypot.reduce(axes * sizes, axis=1, initial=0)
        is_real = spreads > np.maximum(2 * rounding, 1e-15 * spreads[0])
        if not is_real.all():
            warnings.warn(
                f"X has rank {np.count_nonzero(is_real)}, so the other whitened scores are 0.",
                stacklevel=4,
            )
        return np.where(is_real, spreads, 0.0)


@with_parameters
class RereSVD(Decomposition):
    """The truncated singular value decomposition of X itself, without centring.

    ``X`` is approximated by ``transform(X) @ components_``. The columns of ``transform(X)`` are the
    left singular vectors times `singular_values_`. Methods and signs are those of `RerePCA`.

    Parameters
    ----------
    n_components : int or None, default 2
    tol : float, default 1e-4
    random_state : int or None, default 0
    n_jobs : int, optional

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    singular_values_ : ndarray of shape (n_components,)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance of each score. It need not fall, as the singular values do.

    Examples
    --------
    >>> RereSVD(2).fit([[3, 0], [0, 4], [0, 0]]).singular_values_
    array([4., 3.])
    """

    n_components: int | None = 2

    _is_centred: ClassVar[bool] = False


def _seed(random_state: Any) -> int:
    """A number, because blocks that shared a generator would draw in the order that they ran."""
    if type(random_state) is int and random_state >= 0:
        return random_state
    return int(check_random_state(random_state).integers(2**63))


def _with_stable_signs(axes: Floats) -> Floats:
    """Make the largest entry positive, or the first of those that only rounding sets apart."""
    sizes = np.abs(axes)
    leaders = np.argmax(sizes >= (1 - 1e-6) * sizes.max(axis=1)[:, None], axis=1)
    signs = np.sign(axes[np.arange(len(axes)), leaders])
    return np.ascontiguousarray(axes * signs[:, None])
