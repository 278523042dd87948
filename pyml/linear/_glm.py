"""Generalised linear models."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import numpy as np
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import check_choice, check_number
from pyml._loss.offsets import check_offsets
from pyml._source import Source, computed, in_memory
from pyml._state import Fitted, Snapshot
from pyml._supervised import Regressor
from pyml._terms import Terms, fit_on_terms
from pyml._uncertainty import Estimate, PredictsIntervals
from pyml.linear._families import FAMILIES, Family, NegativeBinomial
from pyml.linear._families.links import LINKS
from pyml.linear._families.overdispersion import solve_with_overdispersion
from pyml.linear._families.rows import GlmRows
from pyml.linear._inference.glm import GlmInference
from pyml.linear._inference.held_out import held_out_intervals
from pyml.linear._inference.likelihood import hessian_cost, is_cheap, separation
from pyml.linear._inference.summary import Refusal, Summary
from pyml.linear._model import USERS_CALL, LinearModel, of_one_target
from pyml.linear._penalties.choice import search_strengths, solve_with_penalty
from pyml.linear._settings import Settings
from pyml.linear._state import GlmState
from pyml.metrics import r2_score

DEFAULT_POWER, MAX_POWER = 1.5, 3  # insurance losses, and the inverse Gaussian
# A fit takes robust errors unasked within these multiplications and rows, or some 20 ms of each.
ROBUST_COST, ROBUST_ROWS = 1e9, 100_000


@dataclass(frozen=True)
class GLMResult:
    """The weights, the bias, the objective and the deviance on the training rows."""

    weights: Floats
    bias: float
    loss: float
    deviance: float


@with_parameters
class RereGLM(Regressor, LinearModel, PredictsIntervals):
    """A generalised linear model: ``link(mean) = X @ w + b + offset``.

    Minimises ``mean(deviance) / 2 + lambda1 * |w|_1 + lambda2 / 2 * |w|^2``.

    Parameters
    ----------
    family : str, default "gaussian"
        "gaussian", "binomial", "poisson", "gamma", "tweedie" or "negative_binomial".
    link : str, optional
        By default "identity" for gaussian, "logit" for binomial, and else "log".
    power : float, optional
        For tweedie: the variance grows as this power of the mean. From 1 to 3; 1.5 by default.
    overdispersion : float, optional
        For negative_binomial: the variance is ``mean + overdispersion * mean**2``. By default the
        most likely value.
    lambda1, lambda2 : float or "auto", optional
        With no penalty given there is none, unless the weights have no finite optimum, as for a
        level that has no counts. The fit then takes a ridge. An explicit 0 stays 0.
    cv, one_standard_error, penalty_factors, positive, regularization, fit_intercept, penalty
        As in `RereLinearRegression`.
    categorical_features, solver, learning_rate, max_iter, tol, warm_start, n_jobs, verbose
        As in `RereLogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
    intercept_ : float
    deviance_ : float
        Summed over the training rows, whose weights count with a mean of 1.
    term_names_, reference_levels_
        As in `RereLinearRegression`.
    link_ : str
    power_, overdispersion_ : float or None
    separable_, penalty_factors_, lambda1_, lambda2_, path_, loss_, n_iter_, converged_, history_
        As in `RereLogisticRegression`.

    Examples
    --------
    >>> model = RereGLM("poisson").fit([[0], [0], [1]], [1, 5, 4], exposure=[10, 20, 10])
    >>> model.predict([[0], [1]], exposure=100).round(4)
    array([20., 40.])
    """

    family: str = "gaussian"
    _: KW_ONLY
    link: str | None = None
    power: float | None = None
    overdispersion: float | None = None
    lambda1: float | str | None = None
    lambda2: float | str | None = None
    tol: float | None = 1e-6

    _state = Snapshot(GlmState)

    deviance_ = Fitted[float]()
    link_ = Fitted[str]()
    power_ = Fitted[float | None]()
    overdispersion_ = Fitted[float | None]()
    separable_ = Fitted[bool]()

    def _amend_tags(self, tags: Tags) -> None:
        super()._amend_tags(tags)
        tags.target_tags.positive_only = self.family != "gaussian"

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        exposure: Data = None,
        offset: Data = None,
        groups: Data = None,
        coef_init: Data = None,
        intercept_init: Data = None,
    ) -> Self:
        """Fit to X of shape (n_rows, n_features) and y of shape (n_rows,).

        Parameters
        ----------
        sample_weight : array of shape (n_rows,), optional
            Only their ratios matter. For shares of successes, pass the numbers of trials.
        exposure : array of shape (n_rows,), optional
            Multiplies the mean, under a log link.
        offset : array of shape (n_rows,), optional
            Is added to the score.
        groups : array of shape (n_rows,), optional
            Labels of rows that depend on each other. `summary()` then gives clustered errors, and a
            `cv` such as `GroupKFold` keeps them together.
        coef_init, intercept_init : optional
            Where the solver starts.
        """
        X, y, sample_weight, *vectors = computed(
            X, y=y, sample_weight=sample_weight, exposure=exposure, offset=offset, groups=groups
        )
        self._fit(in_memory(X, y, sample_weight, self.n_jobs), coef_init, intercept_init, *vectors)
        return self

    def predict(self, X: Data, *, exposure: Data = None, offset: Data = None) -> Floats:
        """The mean of each row: by default for an exposure of 1 and an offset of 0."""
        return self._means(X, self._state, exposure, offset)[:, 0]

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        exposure: Data = None,
        offset: Data = None,
    ) -> float:
        """R² of the predictions for X."""
        X, y, sample_weight, exposure, offset = computed(
            X, y=y, sample_weight=sample_weight, exposure=exposure, offset=offset
        )
        predictions = self.predict(X, exposure=exposure, offset=offset)
        return r2_score(y, predictions, sample_weight=sample_weight)

    @property
    def result_(self) -> GLMResult:
        """The outcome of the fit, as one record."""
        state = self._state
        return GLMResult(state.coef, state.intercepts.item(), state.loss, state.deviance)

    def summary(
        self,
        confidence: float = 0.95,
        *,
        errors: str = "auto",
        weights: str = "relative",
        X: Data = None,
        y: Data = None,
        sample_weight: Data = None,
        exposure: Data = None,
        offset: Data = None,
        groups: Data = None,
    ) -> Summary:
        """Standard errors, p values and intervals of an unpenalised fit; deviance and AIC.

        Parameters
        ----------
        confidence : float, default 0.95
        errors : {"auto", "classical", "robust", "clustered"}, default "auto"
            Classical errors trust the family's variance, and robust ones (HC3) do not. "auto" is
            clustered where there are groups, else robust under unequal weights, else classical.
        weights : {"relative", "counts"}, default "relative"
            With "counts", a row of weight 3 stands for three observations or trials.
        X, y, sample_weight, exposure, offset, groups : optional
            The training rows, for errors that the fit did not keep.
        """
        state = self._state
        state.require_plain(state.inference)
        inference, vectors = state.inference, {"y": y, "sample_weight": sample_weight}
        vectors |= {"exposure": exposure, "offset": offset, "groups": groups}
        if X is not None:
            inference = self._infer_again(state, errors == "robust", *computed(X, **vectors))
        elif given := [name for name, vector in vectors.items() if vector is not None]:
            raise ValueError(f"summary() takes {given[0]} only together with X.")
        if inference is None:
            raise ValueError("This fit kept no Hessian; pass its rows as summary(X=X, y=y).")
        if isinstance(inference, Refusal):
            raise inference.error(state.terms.names)
        [terms] = state.estimates()
        n_estimated = len(terms) + state.is_parameter_chosen
        return inference.summary(
            state.estimate_names(), terms, n_estimated, confidence, errors, weights
        )

    def _fit(
        self,
        source: Source,
        coef_init: Data = None,
        intercept_init: Data = None,
        exposure: Data = None,
        offset: Data = None,
        groups: Data = None,
    ) -> None:
        settings, family = Settings.of(self), self._family()
        vectors = {"exposure": exposure, "offset": offset, "groups": groups}
        vectors = {name: source.in_row_order(vector, name) for name, vector in vectors.items()}
        if settings.search is not None or not settings.is_plain:  # else they serve the summary
            settings = settings.with_groups(vectors["groups"])
        learn = partial(self._learn, settings, family, (coef_init, intercept_init), vectors)
        state = fit_on_terms(
            source, learn, self._request(settings, family.name not in ("gaussian", "gamma"))
        )
        self._adopt(state, settings.options, USERS_CALL)

    def _learn(
        self,
        settings: Settings,
        family: Family,
        given_start: tuple[Data, Data],
        vectors: dict[str, Data],
        source: Source,
        terms: Terms,
    ) -> GlmState:
        settings, groups = settings.for_terms(terms), vectors["groups"]
        start = self._start(*given_start, 1, terms)
        is_chosen = isinstance(family, NegativeBinomial) and self.overdispersion is None
        with self._computing(terms.names) as threads:
            rows = GlmRows.of(source, family, **vectors)
            problem = rows.problem(family, settings.fit_intercept, threads)
            settings = settings.for_columns(problem.spread)
            settings, start = search_strengths(rows.blocks, problem.loss, settings, start, threads)
            if is_chosen:
                family, problem, outcome = solve_with_overdispersion(rows, problem, settings, start)
            else:
                outcome = solve_with_penalty(problem, settings, start)
            solution, settings, is_separable = outcome
            inference: GlmInference | Refusal | None = None
            if is_separable:
                inference = separation(problem)
            elif settings.is_plain and (groups is not None or is_cheap(problem)):
                is_robust = hessian_cost(problem) <= ROBUST_COST
                is_robust &= problem.columns.n_rows <= ROBUST_ROWS
                inference = GlmInference.of(problem, solution.theta, family, is_robust, rows.groups)
            intervals = held_out_intervals(
                problem, solution.theta, settings.regularizer, family.link
            )
        # A compiled loss leaves in the part that no score can change.
        floor = problem.null.floor if problem.loss.is_compiled else 0.0
        return GlmState.of(
            terms,
            problem.columns.mean,
            of_one_target(solution._replace(objective=solution.objective - floor)),
            settings,
            family=family.name,
            link=family.link.name,
            parameter=family.parameter,
            is_parameter_chosen=is_chosen,
            deviance=max(2 * float(solution.mean_loss - floor) * problem.columns.n_counted, 0.0),
            separable=is_separable,
            inference=inference,
            intervals=intervals,
        )

    def _means(self, X: Data, state: GlmState, exposure: Data, offset: Data) -> Floats:
        X, exposure, offset = computed(X, exposure=exposure, offset=offset)
        scores, link = self._scores(X, state), LINKS[state.link]
        if (offsets := check_offsets(offset, exposure, scores.shape, link)) is not None:
            scores += offsets
        with np.errstate(over="ignore", divide="ignore"):
            return link.inverse(scores)

    def _estimate(
        self, X: Data, state: GlmState, exposure: Data = None, offset: Data = None
    ) -> Estimate:
        return Estimate(self._encode(X, state), self._means(X, state, exposure, offset))

    def _family(self) -> Family:
        name = check_choice("family", self.family, FAMILIES)
        kind, parameter = FAMILIES[name], None
        link = kind.links[0] if self.link is None else check_choice("link", self.link, kind.links)
        for own, owner in ("power", "tweedie"), ("overdispersion", "negative_binomial"):
            if getattr(self, own) is not None and name != owner:
                raise ValueError(f"{own} is for family='{owner}', not for family='{name}'.")
        if name == "tweedie":
            parameter = DEFAULT_POWER if self.power is None else self.power
            parameter = check_number("power", parameter, 1, MAX_POWER)
        elif name == "negative_binomial":
            parameter = 1.0 if self.overdispersion is None else self.overdispersion
            parameter = check_number("overdispersion", parameter, above=True)
        return kind(link, parameter)

    def _infer_again(
        self, state: GlmState, is_robust: bool, X: Data, y: Data, weights: Data, *vectors: Data
    ) -> GlmInference | Refusal:
        family = FAMILIES[state.family](state.link, state.parameter)
        source = in_memory(state.terms.filled(X, type(self).__name__), y, weights, self.n_jobs)
        with self._computing(state.terms.names) as threads:
            rows = GlmRows.of(source, family, *vectors)
            problem = rows.problem(family, state.has_intercept, threads)
            theta = problem.theta(state.coef_matrix, state.intercepts)
            return GlmInference.of(problem, theta, family, is_robust, rows.groups)
