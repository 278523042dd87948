"""Scalers of the form (x - mean) / scale."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, TransformerTags

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats, Matrix
from pyml._core.threads import thread_count
from pyml._data import Columns
from pyml._errors import require_finite
from pyml._moments import column_moments
from pyml._source import Block, ColumnSummary, Source, in_memory
from pyml._state import Fitted, Snapshot
from pyml.preprocessing._affine import affine_columns
from pyml.preprocessing._state import ScalerState

# A short calculation, such as 0.1 + 0.2, is off by up to so many times the machine epsilon.
ROUNDING_ERRORS = 4


def varies(spread: Floats, mean: Floats, epsilon: float = 2.0**-52) -> NDArray[np.bool_]:
    """Whether each column's values differ by more than their rounding."""
    return spread > ROUNDING_ERRORS * epsilon * np.abs(mean)


class _Scaler(TransformerMixin, Estimator, ABC):
    _state = Snapshot(ScalerState)
    mean_ = Fitted[Floats]()
    scale_ = Fitted[Floats]()

    _needs_range: ClassVar[bool] = False

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _amend_tags(self, tags: Tags) -> None:
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])

    @abstractmethod
    def _spread(self, summary: ColumnSummary) -> Floats:
        """What each column is divided by."""

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn each column's mean and scale.

        A column that is constant but for rounding gets scale 1, and so becomes 0. Only the ratios
        of the weights matter.
        """
        self._fit(in_memory(X, None, sample_weight, self.n_jobs))
        return self

    def _fit(self, source: Source) -> None:
        source = source.numeric()
        with self._computing(source.names):
            summaries = source.blocks.map(_summarise, source.whole is not None, self._needs_range)
            summary, epsilon = summaries.reduce(_merge)
        spread, mean = self._spread(summary), summary.mean
        scale = np.where(varies(summary.extent, mean, epsilon) & (spread > 0), spread, 1.0)
        self._state = ScalerState(Columns(len(mean), source.names), mean, scale)

    def transform(self, X: Data) -> Matrix:
        """Scale X. The result is dense, and float32 if X is."""
        state = self._state
        return self._apply(X, state, -state.mean, 1 / state.scale, np.zeros_like(state.mean))

    def inverse_transform(self, X: Data) -> Matrix:
        """Return scaled values to their original units."""
        state = self._state
        return self._apply(X, state, np.zeros_like(state.mean), state.scale, state.mean)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns, which keep their order from `fit`."""
        return np.array(self._state.columns.relabelled(input_features).labels, object)

    def _apply(
        self, X: Data, state: ScalerState, before: Floats, factor: Floats, after: Floats
    ) -> Matrix:
        X = _dense(self._encode(X, state))
        transposed = not X.flags.c_contiguous and X.flags.f_contiguous
        values = X.T if transposed else np.ascontiguousarray(X)
        out = np.empty_like(values)
        threads = thread_count(self.n_jobs)
        if not affine_columns(values, before, factor, after, out, transposed, threads):
            require_finite(X, state.columns.names)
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

    _needs_range = True

    def _spread(self, summary: ColumnSummary) -> Floats:
        return summary.extent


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

    def _spread(self, summary: ColumnSummary) -> Floats:
        return np.sqrt(summary.variance)


# The moments of some rows, and the machine epsilon of their type.
_Summary = tuple[ColumnSummary, float]


def _summarise(block: Block, is_alone: bool, needs_range: bool) -> _Summary | None:
    block, epsilon = block._replace(X=_dense(block.X)), float(np.finfo(block.X.dtype).eps)
    if not is_alone:
        summary = ColumnSummary.of(block, exact_range=needs_range)
        return None if summary is None else (summary, epsilon)
    # One pass gives the exact extent, and without a merge its ends do not matter.
    moments = column_moments(block.X, block.weights, block.threads)
    summary = ColumnSummary.of_moments(block, moments)
    return summary._replace(low=np.zeros_like(moments.extent), high=moments.extent), epsilon


def _merge(first: _Summary, second: _Summary) -> _Summary:
    return first[0].merge(second[0]), max(first[1], second[1])


def _dense(X: Matrix) -> Matrix:
    """Centring fills in every zero, so there is nothing to gain from staying sparse."""
    return X if isinstance(X, np.ndarray) else X.toarray()
