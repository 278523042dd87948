"""Outliers as the rows that a Gaussian mixture finds least likely."""

from copy import copy
from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from sklearn.utils import Tags

from pyml._base import check_state, state_of, with_parameters
from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import Columns
from pyml._source import Block, Source, add, fit_source, in_memory
from pyml._state import Fitted, Sizes, Snapshot, record
from pyml.cluster import GaussianMixtureModel
from pyml.outliers._detector import OutlierDetector, OutlierState, check_contamination


@record("outliers.mixture")
class MixtureOutlierState(OutlierState):
    _: KW_ONLY
    model: GaussianMixtureModel

    def is_sound(self, sizes: Sizes) -> bool:
        check_state(self.model)
        inner = state_of(self.model)
        is_matched = inner is not None and inner.columns.n_features == sizes["d"]
        return is_matched and super().is_sound(sizes)


@with_parameters
class MixtureOutlierDetector(OutlierDetector):
    """Finds rows of low density under a `GaussianMixtureModel`. It keeps no training rows.

    Parameters
    ----------
    n_components : int, default 1
    contamination : float in (0, 0.5], default 0.01
        The share of the training rows' weight to call outliers.
    covariance_type, init, n_init, reg_covar, max_iter, tol, random_state, n_jobs, verbose
        As in `GaussianMixtureModel`.

    Attributes
    ----------
    model_ : GaussianMixtureModel
    offset_ : float
        Rows whose log density is below it are outliers.
    result_ : OutlierResult

    Examples
    --------
    >>> model = MixtureOutlierDetector(2).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.predict([[1.5], [6]]).tolist()
    [1, -1]
    """

    n_components: int = 1
    _: KW_ONLY
    contamination: float = 0.01
    covariance_type: str = "full"
    init: str = "k-means++"
    n_init: int | str = "auto"
    reg_covar: float = 1e-6
    max_iter: int = 300
    tol: float = 1e-3
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    _state = Snapshot(MixtureOutlierState)
    model_ = Fitted[GaussianMixtureModel]()

    @property
    def n_iter_(self) -> int:
        """The steps of EM."""
        return self.model_.n_iter_

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit the mixture, and place `offset_`. Only the ratios of the weights matter."""
        return self._fit(in_memory(X, None, sample_weight, self.n_jobs))

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Indices:  # type: ignore[override]
        """Fit, and return -1 for each outlier among the training rows, and 1 for the others."""
        return self.fit(X, y, sample_weight).predict(X)

    def _fit(self, source: Source) -> Self:
        parameters = self.get_params()  # type: ignore[no-untyped-call]
        share = check_contamination(parameters.pop("contamination"))
        model = GaussianMixtureModel(**parameters)
        fit_source(model, source)
        source, offset = source.numeric(), model.anomaly_threshold(share)
        n_outliers, n_rows = source.blocks.map(_count_outliers, model, offset).reduce(add)
        columns = Columns(source.n_columns, source.names)
        self._state = MixtureOutlierState(
            columns, offset=offset, n_outliers=n_outliers, n_rows=n_rows, model=model
        )
        return self

    def _scores(self, matrix: Matrix, state: MixtureOutlierState, threads: int) -> Floats:
        return _log_densities(state.model, matrix, threads)

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.sparse = False


def _log_densities(model: GaussianMixtureModel, matrix: Matrix, threads: int) -> Floats:
    return copy(model).set_params(n_jobs=threads).score_samples(matrix)


def _count_outliers(block: Block, model: GaussianMixtureModel, offset: float) -> tuple[int, int]:
    """Among the rows that have weight; and those rows."""
    if not block.has_weight:
        return 0, 0
    rows = block.X if block.weights is None else block.X[block.weights > 0]
    return int(np.count_nonzero(_log_densities(model, rows, block.threads) < offset)), len(rows)
