"""Scalers of the form (x - mean) / scale."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, TransformerTags

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats, Matrix
from pyml._core.threads import thread_count
from pyml._data import check_features, check_weights
from pyml._errors import require_finite
from pyml._moments import column_moments
from pyml.preprocessing._affine import affine_columns


class _Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator, ABC):
    mean_: Floats
    scale_: Floats

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags

    @abstractmethod
    def _spread(self, variance: Floats, extent: Floats) -> Floats:
        """What each column is divided by."""

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn each column's mean and scale. A constant column gets scale 1, and so becomes 0."""
        matrix, names = check_features(X)
        weights = check_weights(sample_weight, matrix.shape[0])
        with self._computing(names) as threads:
            moments = column_moments(_dense(matrix), weights, threads)
        return self._set_scales(moments.mean, moments.variance, moments.extent, names)

    def transform(self, X: Data) -> Matrix:
        """Scale X. The result is dense, and float32 if X is."""
        matrix, names = self._check_new_features(X)
        return self._apply(matrix, names, -self.mean_, 1 / self.scale_, np.zeros_like(self.mean_))

    def inverse_transform(self, X: Data) -> Matrix:
        """Return scaled values to their original units."""
        matrix, names = self._check_new_features(X)
        return self._apply(matrix, names, np.zeros_like(self.mean_), self.scale_, self.mean_)

    def _set_scales(
        self, mean: Floats, variance: Floats, extent: Floats, names: list[str] | None
    ) -> Self:
        scale = np.where(extent > 0, self._spread(variance, extent), 1.0)
        self._set_fitted(len(mean), names, mean_=mean, scale_=scale)
        return self

    def _apply(
        self, X: Matrix, names: list[str] | None, before: Floats, factor: Floats, after: Floats
    ) -> Matrix:
        X = _dense(X)
        transposed = not X.flags.c_contiguous and X.flags.f_contiguous
        values = X.T if transposed else np.ascontiguousarray(X)
        out = np.empty_like(values)
        threads = thread_count(self.n_jobs)
        if not affine_columns(values, before, factor, after, out, transposed, threads):
            require_finite(X, names)
            raise ValueError(f"Scaling X overflows {X.dtype}.")
        return out.T if transposed else out


class MeanRangeScaler(_Scaler):
    """Scale each column to ``(x - mean) / (max - min)``, which lies within [-1, 1].

    Parameters
    ----------
    n_jobs : int, optional
        Threads. The default uses every core that the process may use.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> MeanRangeScaler().fit_transform([[0.0], [2.0], [10.0]]).ravel()
    array([-0.4, -0.2,  0.6])
    """

    def _spread(self, variance: Floats, extent: Floats) -> Floats:
        return extent


class ZScoreScaler(_Scaler):
    """Scale each column to mean 0 and variance 1, where the variance divides by the total weight.

    Parameters
    ----------
    n_jobs : int, optional
        Threads. The default uses every core that the process may use.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> ZScoreScaler().fit_transform([[1.0], [5.0]]).ravel()
    array([-1.,  1.])
    """

    def _spread(self, variance: Floats, extent: Floats) -> Floats:
        return np.sqrt(variance)


def _dense(X: Matrix) -> Matrix:
    """Centring fills in every zero, so there is nothing to gain from staying sparse."""
    return X if isinstance(X, np.ndarray) else X.toarray()
