"""Gaussian mixtures, as a density model and as a clusterer."""

import warnings
from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Codes, Data, Floats
from pyml._core.threads import thread_count
from pyml._data import (
    Columns,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    check_weights,
)
from pyml._distances import Points
from pyml._errors import require_finite
from pyml._progress import progress
from pyml._source import Source, computed, in_memory
from pyml._state import Fitted, Snapshot
from pyml.cluster._clusterer import Clusterer, Partitioner, check_centres, count_starts
from pyml.cluster._em import COVARIANCE_TYPES, EmSettings, MixtureFit, best_of, fit_mixture
from pyml.cluster._em.scores import SHARES, TrainingScores
from pyml.cluster._lloyd.sampling import random_rows
from pyml.cluster._lloyd.search import k_means_centres
from pyml.cluster._points import TrainingSet
from pyml.cluster._state import MixtureState

MAX_COMPONENTS, MAX_COVARIANCE_VALUES = 100_000, 2**26
STARTS = {"k-means++": k_means_centres, "random": random_rows}


@with_parameters
class _MixtureModel(Partitioner):
    _: KW_ONLY
    covariance_type: str = "full"
    init: str = "k-means++"
    n_init: int | str = "auto"
    means_init: Any = None
    reg_covar: float = 1e-6
    max_iter: int = 300
    tol: float = 1e-3
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    _state = Snapshot(MixtureState)

    weights_ = Fitted[Floats]()
    means_ = Fitted[Floats]()
    covariances_ = Fitted[Floats]()
    collapsed_ = Fitted[NDArray[np.bool_]]()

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
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: Data) -> Codes:
        """The likeliest component of each row."""
        return self._labels(X, self._state)

    def predict_proba(self, X: Data) -> Floats:
        """The posterior probability of each component."""
        return self._score(X, self._state, with_posteriors=True)[2]

    def score_samples(self, X: Data) -> Floats:
        """The log density of each row."""
        return self._score(X, self._state)[0]

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log density."""
        total, count, _ = self._evidence(X, sample_weight)
        return total / count

    def log_likelihood(self, X: Data, sample_weight: Data = None) -> float:
        """The summed log density. With weights: its mean times Kish's effective number of rows."""
        return self._evidence(X, sample_weight)[0]

    def bic(self, X: Data, sample_weight: Data = None) -> float:
        """The Bayesian information criterion; lower is better. See also `collapsed_`."""
        total, count, n_parameters = self._evidence(X, sample_weight)
        return n_parameters * float(np.log(count)) - 2 * total

    def aic(self, X: Data, sample_weight: Data = None) -> float:
        """Akaike's information criterion; lower is better."""
        total, _, n_parameters = self._evidence(X, sample_weight)
        return 2 * n_parameters - 2 * total

    def is_anomaly(self, X: Data, contamination: float = 0.01) -> NDArray[np.bool_]:
        """Whether a row is less likely than all but `contamination` of the training rows."""
        state, share = self._state, check_number("contamination", contamination, 0, 1)
        return np.less(self._score(X, state)[0], state.threshold(share))

    def anomaly_threshold(self, contamination: float = 0.01) -> float:
        """The log density under which `is_anomaly` holds."""
        return self._state.threshold(check_number("contamination", contamination, 0, 1))

    def sample(self, n_samples: int = 1) -> tuple[Floats, NDArray[np.int64]]:
        """Rows drawn from the mixture, and the component of each. `random_state` seeds the draw."""
        mixture, rng = self._state.mixture, check_random_state(self.random_state)
        return mixture.sample(check_integer("n_samples", n_samples), rng)

    def _fit(self, source: Source) -> Self:
        source = source.numeric()
        k, d = self._size(), source.n_columns
        method, rng = self._start_method(), check_random_state(self.random_state)
        settings, n_init = (
            self._settings(k, d, method),
            count_starts(self.n_init, method, "means_init"),
        )
        with self._computing(source.names) as threads, progress(self.verbose, "EM", None) as report:
            training = TrainingSet(source, False, threads)
            _require_dense(training.summary.is_dense)

            def attempt() -> MixtureFit:
                if method:
                    centres = STARTS[method](training, k, rng)
                else:
                    centres = check_centres("means_init", self.means_init, (k, d))
                return fit_mixture(training, centres, settings, report)

            best = best_of(attempt() for _ in range(n_init))
            scores = TrainingScores.of(training, best.mixture)
        if not best.converged:
            message = f"EM did not converge in {best.n_iter} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._state = MixtureState(
            Columns(d, source.names),
            best.mixture,
            best.collapsed,
            scores.quantiles,
            SHARES,
            inertia=scores.inertia,
            n_iter=best.n_iter,
            converged=best.converged,
            labels=scores.labels,
        )
        return self

    def _start_method(self) -> str | None:
        """None where the start is given."""
        method = check_choice("init", self.init, tuple(STARTS))
        if self.means_init is not None and method == "random":
            raise ValueError("means_init is the start, so init cannot be 'random'.")
        return method if self.means_init is None else None

    def _settings(self, k: int, d: int, method: str | None) -> EmSettings:
        kind = check_choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        if k * d * (d if kind in ("full", "tied") else 1) > MAX_COVARIANCE_VALUES:
            raise ValueError(
                f"{k:,} '{kind}' covariances of {d:,} columns exceed the limit of 2**26 values. "
                "Use fewer columns or components, or covariance_type='diag'."
            )
        floor = check_number("reg_covar", self.reg_covar, above=True)
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        return EmSettings(kind, floor, max_iter, tol, method == "k-means++" and kind != "tied")

    def _labels(self, X: Data, state: MixtureState) -> Codes:
        return self._score(X, state)[1]

    def _score(
        self, X: Data, state: MixtureState, with_posteriors: bool = False
    ) -> tuple[Floats, Codes, Floats]:
        matrix, threads = self._encode(X, state), thread_count(self.n_jobs)
        _require_dense(isinstance(matrix, np.ndarray))
        scored = state.mixture.components.score(Points(matrix), with_posteriors, threads)
        if not np.isfinite(scored[0]).all():
            require_finite(matrix, state.columns.names)
            raise ValueError("X holds values so large that their densities overflow.")
        return scored

    def _evidence(self, X: Data, sample_weight: Data) -> tuple[float, float, int]:
        """The log likelihood, the number of rows, and the number of parameters."""
        X, sample_weight = computed(X, sample_weight=sample_weight)
        state = self._state
        densities = self._score(X, state)[0]
        weights = check_weights(sample_weight, len(densities))
        # Uneven weights carry the evidence of fewer rows: n = (sum w)^2 / sum w^2.
        count = len(densities) if weights is None else weights.sum() ** 2 / (weights @ weights)
        total = count * np.average(densities, weights=weights)
        return float(total), float(count), state.mixture.n_parameters


@with_parameters
class GaussianMixtureModel(_MixtureModel):
    """A mixture of Gaussians, fitted by EM from a k-means start, without a table of posteriors.

    Parameters
    ----------
    n_components : int, default 1
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
    init : {"k-means++", "random"}, default "k-means++"
        Start from the clusters of k-means, or from those around rows that are drawn by weight.
    n_init : int or "auto", default "auto"
        Starts to try: "auto" is ten random ones, or else one. The likeliest one without a collapsed
        component wins.
    means_init : array of shape (n_components, n_features), optional
        The only start: each row is given to the nearest of these.
    reg_covar : float, default 1e-6
        Added to each variance, as a share of that column's variance within the starting clusters;
        or of 100 times the component's own, if that is less and not zero.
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
        Components that have shrunk onto the floor, as on repeated values. Columns of just two
        values do not count.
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
        state, parameters = self._state, self.get_params()  # type: ignore[no-untyped-call]
        del parameters["n_clusters"]
        model = GaussianMixtureModel(len(state.weights), **parameters)
        model._state = state
        return model

    def _size(self) -> int:
        return check_integer("n_clusters", self.n_clusters, 1, MAX_COMPONENTS)


def _require_dense(is_dense: bool) -> None:
    if not is_dense:
        raise ValueError("A Gaussian mixture does not take sparse input; pass X.toarray().")
