"""What a fitted linear model holds, and how the models of release 0.1 come to hold it."""

from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._core.threads import own_threads
from pyml._data import Columns
from pyml._moments.sufficient import SufficientStatistics
from pyml._state import Record, Sizes, State, record, row_data
from pyml._terms import Coding, Terms, Widening
from pyml._uncertainty import Intervals, LabelSets
from pyml.linear._families import FAMILIES
from pyml.linear._history import History
from pyml.linear._inference.error_variance import ErrorVariance
from pyml.linear._inference.glm import GlmInference
from pyml.linear._inference.least_squares import ErrorMoments, LeastSquaresInference
from pyml.linear._inference.likelihood import SEPARATION, LogisticInference
from pyml.linear._inference.summary import Refusal
from pyml.linear._online import Memory
from pyml.linear._path import PenaltyPath
from pyml.linear._settings import RegularizationType, Settings
from pyml.linear._solvers import Solution


@record("linear")
class LinearState(State):
    """The scores are terms @ coef.T + intercept. A plain fit had the built-in loss and no penalty.

    Without a `coding`, the terms are the user's columns. Here `d` is the number of terms.
    """

    _: KW_ONLY
    coding: Coding | None = None
    mean: Annotated[Floats, "finite[d]"] | None = None  # of the terms; release 0.1 kept none
    coef: Annotated[Floats, "finite[d]", "finite[k, d]"]
    intercept: Annotated[Floats, "finite[k]"] | float
    lambda1: float
    lambda2: float
    penalty_factors: Annotated[Floats, "finite[d]"] | None = None
    has_intercept: bool
    is_plain: bool
    separable: bool = False  # without a penalty, the weights have no finite optimum
    loss: float
    n_iter: int
    converged: bool
    history: History | None
    path: PenaltyPath | None = None

    @classmethod
    def of(
        cls, terms: Terms, mean: Floats, solution: Solution, settings: Settings, **own: Any
    ) -> Self:
        return cls(
            terms.columns,
            coding=None if terms.is_plain else terms.coding,
            mean=mean,
            coef=solution.coef,
            intercept=solution.intercept,
            lambda1=settings.lambda1,
            lambda2=settings.lambda2,
            penalty_factors=settings.penalty_factors,
            has_intercept=settings.fit_intercept,
            is_plain=settings.is_plain,
            loss=float(solution.objective),
            # A path may have left the solver nothing to do.
            n_iter=max(solution.n_iter, int(settings.path is not None)),
            converged=bool(solution.converged),
            history=solution.history,
            path=settings.path,
            **own,
        )

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns, **own: Any) -> Self:
        kind, history = old["regularization_"], old["history_"]
        return cls(
            columns,
            coef=old["coef_"],
            intercept=old["intercept_"],
            # The parameters may have been set anew since the fit.
            lambda1=float(old["lambda1"]) * (kind in ("l1", "elastic_net")),
            lambda2=float(old["lambda2"]) * (kind in ("l2", "elastic_net")),
            has_intercept=old["_has_intercept_"],
            is_plain=old["_is_plain_"],
            loss=old["loss_"],
            n_iter=old["n_iter_"],
            converged=old["converged_"],
            history=history and History(**history),
            **own,
        )

    @cached_property
    def terms(self) -> Terms:
        terms = Terms(self.columns, self.coding)
        return terms if self.mean is None else terms.with_means(self.mean)

    @property
    def term_names(self) -> list[str]:
        return self.terms.labels

    @property
    def omitted_terms(self) -> list[str]:
        return self.terms.omitted_labels

    @property
    def reference_levels(self) -> dict[str, Any]:
        return self.terms.references

    @property
    def regularization(self) -> RegularizationType:
        return RegularizationType.infer(self.lambda1, self.lambda2)

    @property
    def has_bounded_scores(self) -> bool:
        """Whether the loss is defined for only some scores."""
        return False

    @property
    def coef_matrix(self) -> Floats:
        """With a row for each output, even if there is only one."""
        return self.coef.reshape(-1, self.coef.shape[-1])

    @property
    def intercepts(self) -> Floats:
        return np.array(self.intercept, np.float64, ndmin=1)

    def widened(self, widening: Widening) -> Self:
        """What a further batch needs of this state, in terms that have grown."""
        factors = self.penalty_factors
        factors = None if factors is None else widening.repeated(factors)
        return replace(self, coef=widening.padded(self.coef), penalty_factors=factors)

    def check(self, sizes: Sizes | None = None) -> None:
        if isinstance(self.coding, Coding):
            self.coding.check({})
            if not self.coding.suits(self.columns):
                raise ValueError("the terms of a linear model do not agree with its columns")
        elif self.coding is not None or self.columns.others is not None:
            raise ValueError("a linear model of a table lacks its terms")
        Record.check(self, {"d": Terms(self.columns, self.coding).n_columns})

    def is_sound(self, sizes: Sizes) -> bool:
        has_shapes = self.coef.shape[:-1] == np.shape(self.intercept)
        n_outputs, n_terms = len(self.coef_matrix), sizes["d"] + self.has_intercept
        has_outputs = sizes.get("k", 1) == n_outputs and sizes.get("t", n_terms) == n_terms
        return has_shapes and has_outputs and bool(np.isfinite(self.intercept).all())

    def estimates(self) -> Floats:
        """For each output, the intercept if there is one, and the weights."""
        return np.column_stack([self.intercepts, self.coef_matrix])[:, not self.has_intercept :]

    def estimate_names(self) -> list[str]:
        return ["intercept"] * self.has_intercept + self.terms.labels

    def require_plain(self, inference: object = None) -> None:
        """Refuse a summary of any other fit, with the reason that it kept if it separated."""
        if self.separable:
            raise (inference if isinstance(inference, Refusal) else SEPARATION).error(
                self.terms.names
            )
        if not self.is_plain:
            raise ValueError(
                "summary() needs a fit with the built-in loss, no penalty and no constraint."
            )


@record("linear.regression")
class RegressionState(LinearState):
    """`inference` and `error_variance` stand in for the statistics where a file leaves them out."""

    _: KW_ONLY
    r2_score: float
    dual_gap: float | None
    inference: LeastSquaresInference | Refusal | None = None
    error_variance: ErrorVariance | None = None
    intervals: Intervals | None = None
    # They show any row that has a column to itself.
    statistics: SufficientStatistics | None = row_data()
    error_moments: ErrorMoments | None = row_data()

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns, **own: Any) -> Self:
        statistics = old["_sketch_"] and SufficientStatistics.from_format_1(old["_sketch_"])
        own = {"r2_score": old["r2_score_"], "dual_gap": old["dual_gap_"], "statistics": statistics}
        return super().from_format_1(old, columns, **own)

    def infer(self, threads: int) -> LeastSquaresInference | Refusal | None:
        """It takes a matrix inverse, so a fit leaves it until it is wanted."""
        if self.statistics is None or not self.is_plain:
            return self.inference
        return LeastSquaresInference.of(
            self.statistics, self.error_moments, self.coef_matrix, self.has_intercept, threads
        )

    def estimate_errors(self, threads: int) -> ErrorVariance | None:
        if self.statistics is None:
            return self.error_variance
        factors = (
            np.ones(self.coef.shape[-1]) if self.penalty_factors is None else self.penalty_factors
        )
        intercept = self.intercepts if self.has_intercept else None
        ridges = self.lambda2 * factors
        return ErrorVariance.of(self.statistics, self.coef_matrix, intercept, ridges, threads)

    def widened(self, widening: Widening) -> Self:
        assert self.statistics is not None
        layout, moments = (widening.places, widening.later.n_columns), self.error_moments
        return replace(
            super().widened(widening),
            statistics=self.statistics.widened(*layout),
            error_moments=moments and tuple(part.widened(*layout) for part in moments),
        )

    def without_data(self) -> Self:
        with own_threads(1) as threads:
            inference, variance = self.infer(threads), self.estimate_errors(threads)
        return replace(super().without_data(), inference=inference, error_variance=variance)

    def is_sound(self, sizes: Sizes) -> bool:
        has_moments = self.error_moments is None or len(self.error_moments) == len(self.coef_matrix)
        return super().is_sound(sizes) and has_moments and _suits(self.intervals, self)


@record("linear.classifier")
class ClassifierState(LinearState):
    """Two classes share one score, which is positive for the second. More have one score each."""

    _: KW_ONLY
    classes: Annotated[NDArray[Any], "labels[c]"]
    inference: LogisticInference | Refusal | None = None
    label_sets: LabelSets | None = None
    memory: Memory | None = row_data()

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns, **own: Any) -> Self:
        inference = old.get("_information_") and LogisticInference.from_format_1(old)
        own = {
            "classes": old["classes_"],
            "separable": bool(old.get("separable_")) or inference is SEPARATION,
            "inference": inference,
            "memory": Memory.from_format_1(old["_memory_"], len(old["classes_"])),
        }
        return super().from_format_1(old, columns, **own)

    def widened(self, widening: Widening) -> Self:
        memory = self.memory and self.memory.widened(widening)
        return replace(super().widened(widening), memory=memory)

    @property
    def needs_rows(self) -> bool:
        return self.memory is not None and self.memory.X is not None

    def is_sound(self, sizes: Sizes) -> bool:
        n_classes = sizes["c"]
        has_scores = n_classes > 1 and self.coef.shape[:-1] == (1 if n_classes == 2 else n_classes,)
        has_terms = sizes.get("s", n_classes - 1) == n_classes - 1
        return super().is_sound(sizes) and has_scores and has_terms


@record("linear.glm")
class GlmState(LinearState):
    """`parameter` is the family's own: the power of a Tweedie, or the overdispersion of counts."""

    _: KW_ONLY
    family: str
    link: str
    parameter: float | None
    is_parameter_chosen: bool
    deviance: float
    inference: GlmInference | Refusal | None
    intervals: Intervals | None

    @property
    def has_bounded_scores(self) -> bool:
        return self.link != FAMILIES[self.family].links[0]

    @property
    def power(self) -> float | None:
        return self.parameter if self.family == "tweedie" else None

    @property
    def overdispersion(self) -> float | None:
        return self.parameter if self.family == "negative_binomial" else None

    def is_sound(self, sizes: Sizes) -> bool:
        is_known = self.family in FAMILIES and self.link in FAMILIES[self.family].links
        has_shapes = self.coef.ndim == 1 and _suits(self.intervals, self)
        return super().is_sound(sizes) and is_known and has_shapes


def _suits(intervals: Intervals | None, state: LinearState) -> bool:
    if intervals is None:
        return True
    return intervals.agrees_with(state.columns) and len(intervals.limits) == len(state.intercepts)
