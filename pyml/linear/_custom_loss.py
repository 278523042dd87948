"""The linear models whose loss the user can replace, and whose objective they can evaluate."""

from abc import ABC, abstractmethod
from dataclasses import field
from typing import Self

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._source import Block, Source, computed, in_memory
from pyml._terms import Terms
from pyml.linear._model import LinearModel
from pyml.linear._problem import RowProblem, evaluate_objective
from pyml.linear._protocols import Loss
from pyml.linear._settings import Settings
from pyml.linear._solvers import Start


@with_parameters
class CustomLossModel(LinearModel, ABC):
    """Regression and the classifiers. A GLM's loss follows from its family instead."""

    loss: Loss | None = field(default=None, kw_only=True)

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        groups: Data = None,
        coef_init: Data = None,
        intercept_init: Data = None,
    ) -> Self:
        """Fit to X of shape (n_rows, n_features), and each row's label, target or targets.

        Only the ratios of the weights matter. An iterative solver starts from `coef_init` and
        `intercept_init`, if they are given. `groups` are for a `cv` such as `GroupKFold`.
        """
        if groups is not None:
            X, y, sample_weight, groups = computed(
                X, y=y, sample_weight=sample_weight, groups=groups
            )
        self._fit(in_memory(X, y, sample_weight, self.n_jobs), coef_init, intercept_init, groups)
        return self

    def objective(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef: Data = None,
        intercept: Data = None,
    ) -> float:
        """The objective on these rows, at the given weights or else the fitted ones."""
        return self._evaluate(*self._check_point(X, y, sample_weight, coef, intercept))[0]

    def gradient(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef: Data = None,
        intercept: Data = None,
    ) -> tuple[Floats, Floats]:
        """The gradient of `objective` by the weights and by the intercept. L1 gives sign(w)."""
        gradient = self._evaluate(*self._check_point(X, y, sample_weight, coef, intercept))[1]
        return gradient[..., :-1], gradient.T[-1]

    @abstractmethod
    def _fit(
        self,
        source: Source,
        coef_init: Data = None,
        intercept_init: Data = None,
        groups: Data = None,
    ) -> None: ...

    @abstractmethod
    def _evaluate(
        self, block: Block, terms: Terms, coef: Data, intercept: Data
    ) -> tuple[float, Floats]:
        """The objective and its gradient, whose last entries belong to the intercept."""

    def _check_point(
        self, X: Data, y: Data, sample_weight: Data, coef: Data, intercept: Data
    ) -> tuple[Block, Terms, Data, Data]:
        state = self._state if coef is None or self.__sklearn_is_fitted__() else None
        if state is not None and coef is None:
            coef, intercept = state.coef, state.intercept if intercept is None else intercept
        return *self._check_rows(X, y, sample_weight, state), coef, intercept


def objective_at(problem: RowProblem, settings: Settings, point: Start) -> tuple[float, Floats]:
    """The objective and its gradient, where an intercept that is not given is zero."""
    assert point.coef is not None
    if settings.search is not None:
        raise ValueError("A strength that is 'auto' has no value before fit.")
    intercept = np.zeros(len(point.coef)) if point.intercept is None else point.intercept
    if settings.penalty_factors is None or not settings.standardizes:
        settings = settings.for_columns(problem.spread)
    return evaluate_objective(problem, settings.regularizer, point.coef, intercept)
