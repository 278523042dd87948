"""Gaussian mixtures, as a density model and as a clusterer."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Codes, Data, Floats
from pyml._core.threads import thread_count
from pyml._data import (
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    check_weights,
)
from pyml._distances import Points
from pyml._errors import require_finite
from pyml._progress import progress
from pyml._source import Source, in_memory
from pyml.cluster._clusterer import Clusterer, check_centres, require_one_start
from pyml.cluster._em import COVARIANCE_TYPES, EmSettings, Mixture, MixtureFit, fit_mixture
from pyml.cluster._em.scores import TrainingScores
from pyml.cluster._lloyd.grouping import group
from pyml.cluster._lloyd.iterations import default_tol, lloyd
from pyml.cluster._lloyd.start import find_start
from pyml.cluster._points import TrainingSet

MAX_COMPONENTS, MAX_COVARIANCE_VALUES = 100_000, 2**26


@with_parameters
class _MixtureModel(Estimator, ABC):
    _: KW_ONLY
    covariance_type: str = "full"
    n_init: int = 1
    means_init: Any = None
    reg_covar: float = 1e-6
    max_iter: int = 300
    tol: float = 1e-3
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    weights_: Floats = field(init=False)
    means_: Floats = field(init=False)
    covariances_: Floats = field(init=False)
    collapsed_: NDArray[np.bool_] = field(init=False)
    _mixture_: Mixture = field(init=False)
    _density_quantiles_: Floats = field(init=False)

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.sparse = False

    @abstractmethod
    def _size(self) -> int:
        """The checked number of components."""

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the components. Only the ratios of the weights matter."""
        return self._fit(in_memory(X, None, sample_weight, self.n_jobs))

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Codes:
        """Fit, and return the likeliest component of each row."""
        labels: Codes = vars(self.fit(X, y, sample_weight))["labels_"]
        return labels

    def predict(self, X: Data) -> Codes:
        """The likeliest component of each row."""
        return self._score(X, False)[1]

    def predict_proba(self, X: Data) -> Floats:
        """The posterior probability of each component."""
        return self._score(X, True)[2]

    def score_samples(self, X: Data) -> Floats:
        """The log density of each row."""
        return self._score(X, False)[0]

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log density."""
        total, count = self._likelihood(X, sample_weight)
        return total / count

    def log_likelihood(self, X: Data, sample_weight: Data = None) -> float:
        """The summed log density. With weights: its mean times Kish's effective number of rows."""
        return self._likelihood(X, sample_weight)[0]

    def bic(self, X: Data, sample_weight: Data = None) -> float:
        """The Bayesian information criterion; lower is better. See also `collapsed_`."""
        total, count = self._likelihood(X, sample_weight)
        return self._mixture_.n_parameters * float(np.log(count)) - 2 * total

    def aic(self, X: Data, sample_weight: Data = None) -> float:
        """Akaike's information criterion; lower is better."""
        return -2 * self.log_likelihood(X, sample_weight) + 2 * self._mixture_.n_parameters

    def is_anomaly(self, X: Data, contamination: float = 0.01) -> NDArray[np.bool_]:
        """Whether a row is less likely than all but `contamination` of the training rows."""
        densities, table = self.score_samples(X), self._density_quantiles_
        share = check_number("contamination", contamination, 0, 1)
        return np.less(densities, float(table[min(int(share * len(table)), len(table) - 1)]))

    def sample(self, n_samples: int = 1) -> tuple[Floats, NDArray[np.int64]]:
        """Rows drawn from the mixture, and the component of each. `random_state` seeds the draw."""
        self._require_fitted()
        mixture, rng = self._mixture_, check_random_state(self.random_state)
        labels = rng.choice(
            len(mixture.weights), check_integer("n_samples", n_samples), p=mixture.weights
        )
        rows = rng.standard_normal((n_samples, self.n_features_in_))
        for k, root in enumerate(mixture.roots):
            own = labels == k
            rows[own] = mixture.means[k] + (
                rows[own] * root if root.ndim == 1 else rows[own] @ root.T
            )
        return rows, labels

    def _fit(self, source: Source) -> Self:
        source = source.numeric()
        k, d = self._size(), source.n_columns
        settings = self._settings(k, d)
        rng, n_init = check_random_state(self.random_state), check_integer("n_init", self.n_init)
        if self.means_init is not None:
            require_one_start("means_init", n_init)
        with self._computing(source.names) as threads, progress(self.verbose, "EM", None) as report:
            training = TrainingSet(source, False)
            _require_dense(training.summary.is_dense)

            def attempt() -> MixtureFit:
                if self.means_init is None:
                    start = find_start(training, k, rng, threads)
                    tol = default_tol(training.summary.n_counted)
                    centres = lloyd(partial(group, training), start, 100, tol).centres
                else:
                    centres = check_centres("means_init", self.means_init, (k, d))
                return fit_mixture(training, centres, settings, report)

            attempts = (attempt() for _ in range(n_init))
            best = max(attempts, key=lambda fit: (not fit.collapsed.any(), fit.likelihood))
            mixture, described = best.mixture, TrainingScores.of(training, best.mixture)
        if not best.converged:
            message = f"EM did not converge in {best.n_iter} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        stored = mixture.covariances
        self._set_fitted(
            d,
            source.names,
            weights_=mixture.weights,
            means_=mixture.means,
            covariances_={"tied": stored[0], "spherical": stored[:, 0]}.get(mixture.kind, stored),
            collapsed_=best.collapsed,
            n_iter_=best.n_iter,
            converged_=best.converged,
            cluster_centers_=mixture.means,
            labels_=described.labels,
            inertia_=described.inertia,
            _mixture_=mixture,
            _density_quantiles_=described.quantiles,
        )
        return self

    def _settings(self, k: int, d: int) -> EmSettings:
        kind = check_choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        if k * d * (d if kind in ("full", "tied") else 1) > MAX_COVARIANCE_VALUES:
            raise ValueError(
                f"{k:,} '{kind}' covariances of {d:,} columns exceed the limit of 2**26 values. "
                "Use fewer columns or components, or covariance_type='diag'."
            )
        floor = check_number("reg_covar", self.reg_covar, above=True)
        return EmSettings(
            kind, floor, check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        )

    def _score(self, X: Data, with_posteriors: bool) -> tuple[Floats, Codes, Floats]:
        matrix, names = self._check_new_features(X)
        _require_dense(isinstance(matrix, np.ndarray))
        scored = self._mixture_.components.score(
            Points(matrix), with_posteriors, thread_count(self.n_jobs)
        )
        if not np.isfinite(scored[0]).all():
            require_finite(matrix, names)
            raise ValueError("X holds values so large that their densities overflow.")
        return scored

    def _likelihood(self, X: Data, sample_weight: Data) -> tuple[float, float]:
        densities = self.score_samples(X)
        weights = check_weights(sample_weight, len(densities))
        if weights is None:
            return float(densities.sum()), len(densities)
        # Uneven weights carry the evidence of fewer rows, which a criterion must not overstate.
        count = float(weights.sum() ** 2 / (weights @ weights))
        return count * float(np.average(densities, weights=weights)), count


@with_parameters
class GaussianMixtureModel(_MixtureModel):
    """A mixture of Gaussians, fitted by EM from a k-means start, without a table of posteriors.

    Parameters
    ----------
    n_components : int, default 1
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
    n_init : int, default 1
        Starts to try. The likeliest one without a collapsed component wins.
    means_init : array of shape (n_components, n_features), optional
        The only start: each row is given to the nearest of these.
    reg_covar : float, default 1e-6
        Added to each variance, as a share of that column's variance within the starting clusters.
    max_iter : int, default 300
    tol : float, default 1e-3
        Stop once the mean log density changes by less than this.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_ : ndarray
        Of shape (k, d, d), (d, d), (k, d) or (k,), by covariance type.
    collapsed_ : ndarray of bool
        Components that have shrunk onto the floor, as on repeated values.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> model = GaussianMixtureModel(2).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.is_anomaly([[1.5], [6]]).tolist()
    [False, True]
    """

    n_components: int = 1

    def _amend_tags(self, tags: Tags) -> None:
        super()._amend_tags(tags)
        tags.estimator_type = "density_estimator"

    def _size(self) -> int:
        return check_integer("n_components", self.n_components, 1, MAX_COMPONENTS)


@with_parameters
class GMMClustering(_MixtureModel, Clusterer):  # type: ignore[misc]
    """`GaussianMixtureModel` with `n_clusters`, and the interface of `KMeansPlusPlus`.

    `cluster_centers_` are the means, `labels_` the likeliest components, and `inertia_` the sum of
    squared distances between the two.

    Examples
    --------
    >>> GMMClustering(2).fit([[0], [1], [2], [10], [11], [12]]).model_.weights_
    array([0.5, 0.5])
    """

    n_clusters: int = 2

    @property
    def model_(self) -> GaussianMixtureModel:
        """The fitted mixture as a density model."""
        self._require_fitted()
        state = dict(vars(self))
        model = GaussianMixtureModel(state.pop("n_clusters"))
        vars(model).update(state)
        return model

    def _size(self) -> int:
        return check_integer("n_clusters", self.n_clusters, 1, MAX_COMPONENTS)


def _require_dense(is_dense: bool) -> None:
    if not is_dense:
        raise ValueError("A Gaussian mixture does not take sparse input; pass X.toarray().")
