"""Principal component analysis and the truncated singular value decomposition."""

import warnings
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, TransformerTags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._core.threads import thread_count
from pyml._data import (
    Columns,
    check_features,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
    check_weights,
    open_table,
)
from pyml._errors import naming_columns
from pyml._source import Source, computed, in_memory
from pyml._state import Fitted, Snapshot
from pyml.decomposition._density import log_densities
from pyml.decomposition._goal import Goal, count_reaching
from pyml.decomposition._methods import find_spectrum, merge_scatters, merged_scatter
from pyml.decomposition._projection import Projection
from pyml.decomposition._scatter import MAX_KEPT_COLUMNS, Scatter, Spectrum
from pyml.decomposition._state import DecompositionState
from pyml.decomposition._subspaces import completed


@with_parameters
class Decomposition(TransformerMixin, Estimator):
    """A projection on the leading axes of the rows, about their mean or about zero."""

    n_components: int | float | None = None
    _: KW_ONLY
    tol: float = 1e-4
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    _state = Snapshot(DecompositionState)

    components_ = Fitted[Floats]()
    singular_values_ = Fitted[Floats]()
    explained_variance_ = Fitted[Floats]()
    explained_variance_ratio_ = Fitted[Floats]()
    mean_ = Fitted[Floats]()
    n_components_ = Fitted[int]()

    _is_centred: ClassVar[bool]

    def _amend_tags(self, tags: Tags) -> None:
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the components. Only the ratios of the weights matter."""
        return self._fit(in_memory(X, None, sample_weight, self.n_jobs))

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add a batch of rows. Weights keep their ratios across batches.

        Up to 2,048 columns, any batches give the model that `fit` gives for all their rows. Wider
        data keep only twice the wanted directions between batches. `fit` itself keeps everything
        up to 512 columns, and beyond that, or where it rounds or iterates, just its components.
        """
        X, sample_weight = computed(X, sample_weight=sample_weight)
        if not self.__sklearn_is_fitted__():
            matrix, names = check_features(X)
            columns, earlier = Columns(matrix.shape[1], names), None
        elif (state := self._state).scatter is None:
            raise ValueError("partial_fit needs a model that was saved with include_data=True.")
        else:
            matrix, columns, earlier = self._encode(X, state), state.columns, state.scatter
        goal = self._goal(columns.n_features)
        with self._computing(columns.names) as threads:
            scatter = merged_scatter(in_memory(matrix, None, sample_weight, self.n_jobs), goal)
            if earlier is not None:
                scatter = merge_scatters([earlier, scatter], goal, threads)
            self._state = self._state_from(
                Spectrum.of(scatter, goal, threads), goal, columns, threads
            )
        return self

    def transform(self, X: Data) -> Matrix:
        """The scores of each row. They are float32 if X is."""
        return self._scores(X, self._state)

    def inverse_transform(self, X: Data) -> Matrix:
        """The rows that have these scores, and nothing outside the components."""
        state, table = self._state, open_table(X)
        if table.shape[1] != state.n_components:
            raise ValueError(f"X has {table.shape[1]} scores, not {state.n_components}.")
        if table.names is not None:
            own = self.get_feature_names_out().tolist()
            table = open_table(X, own) if set(own) == set(table.names) else table
        return self._rows(*check_features(table), state)

    def reconstruct(self, X: Data) -> Matrix:
        """The nearest rows to X that the components can express: its low-rank approximation."""
        state = self._state
        return self._rows(self._scores(X, state), None, state)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the scores: the class's name in lower case, and a number."""
        state, prefix = self._state, type(self).__name__.lower()
        state.columns.relabelled(input_features)  # refuses other names
        return np.array([f"{prefix}{k}" for k in range(state.n_components)], dtype=object)

    def _scores(self, X: Data, state: DecompositionState) -> Matrix:
        matrix, threads = self._encode(X, state), thread_count(self.n_jobs)
        with naming_columns(state.columns.names):  # a projection calls no BLAS
            return (state.about_mean if self._is_centred else state.about_zero)(matrix, threads)

    def _rows(self, scores: Matrix, names: list[str] | None, state: DecompositionState) -> Matrix:
        with self._computing(names) as threads:
            axes = state.components.T * state.units
            rows = Projection(np.zeros(state.n_components), axes)(scores, threads)
        if self._is_centred:
            rows += state.mean
        return rows

    def _fit(self, source: Source) -> Self:
        source = source.numeric()
        columns, goal = Columns(source.n_columns, source.names), self._goal(source.n_columns)
        with self._computing(columns.names) as threads:
            found = find_spectrum(source, goal, threads)
            state, root = self._state_from(found, goal, columns, threads), found.scatter.root
            if root.size > MAX_KEPT_COLUMNS**2 and len(root) > state.n_components + 1:
                state = replace(state, scatter=found.scatter.within(state.components, threads))
        self._state = state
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

    def _state_from(
        self, spectrum: Spectrum, goal: Goal, columns: Columns, threads: int
    ) -> DecompositionState:
        (scatter, found, axes), total = spectrum, spectrum.total_variance
        n_rows, count = scatter.n_rows, goal.most(scatter.n_rows, len(scatter.origin))
        variances = found**2 if self._is_centred else np.square(scatter.root @ axes.T).sum(axis=0)
        if goal.share:
            count = max(1, min(count_reaching(variances, goal.share * total), len(found)))
        axes = _with_stable_signs(completed(axes[:count], count, threads))
        spreads, explained = np.zeros((2, count))
        spreads[: len(found)], explained[: len(found)] = found[:count], variances[:count]
        correction = n_rows / max(n_rows - 1, 1)
        unbiased = explained * correction
        left = scatter.left_by(axes, explained) * correction if self._is_centred else None
        singular_values, ratios = spreads * np.sqrt(n_rows), explained / (total or 1)
        units = self._score_units(scatter, axes, unbiased)
        return DecompositionState(
            columns, axes, singular_values, unbiased, ratios, scatter.mean, units, scatter, left
        )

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
    noise_variance_ : float
        The mean variance of the ``min(n_rows, n_features) - n_components`` axes left out.
    n_components_ : int

    Examples
    --------
    >>> RerePCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_
    array([[0.6, 0.8]])
    """

    _: KW_ONLY
    whiten: bool = False

    noise_variance_ = Fitted[float]()

    _is_centred: ClassVar[bool] = True

    def score_samples(self, X: Data) -> Floats:
        """The log density of each row under probabilistic PCA, whether or not scores are whitened.

        That is a Gaussian with `explained_variance_` along the components, and `noise_variance_` in
        every other direction (Tipping and Bishop, 1999).
        """
        state = self._state
        matrix = self._encode(X, state)
        with self._computing(state.columns.names) as threads:
            return log_densities(matrix, state, threads)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log density. On held-out rows it peaks at the best number of components."""
        X, sample_weight = computed(X, sample_weight=sample_weight)
        densities = self.score_samples(X)
        return float(np.average(densities, weights=check_weights(sample_weight, len(densities))))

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
                stacklevel=5,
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
    leaders = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(axes[np.arange(len(axes)), leaders])
    return np.ascontiguousarray(axes * signs[:, None])
