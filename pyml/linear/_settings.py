"""The parameters that all linear models share, and their checks."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple, Self

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import check_choice, check_flag, check_integer, check_number, check_targets
from pyml._loss import GradientAdapter
from pyml._loss import Loss as BuiltInLoss
from pyml._state import Choice
from pyml._terms import Terms
from pyml.linear._path import PenaltyPath, Search
from pyml.linear._problem import Regularizer
from pyml.linear._protocols import Loss, Optimizer, Penalty
from pyml.linear._solvers import SolverOptions

# Plain gradient steps are cheap and many. The other solvers stop long before their limit.
DEFAULT_MAX_ITER, DEFAULT_DESCENT_STEPS = 10_000, 1_000_000


class RegularizationType(Choice):
    """Which of ``lambda1 * |w|_1`` and ``lambda2 / 2 * |w|^2`` are in the objective."""

    NONE = "none"
    L1 = "l1"
    L2 = "l2"
    ELASTIC_NET = "elastic_net"

    @classmethod
    def infer(cls, lambda1: float, lambda2: float) -> "RegularizationType":
        """The type that two strengths imply."""
        if lambda1 > 0:
            return cls.ELASTIC_NET if lambda2 > 0 else cls.L1
        return cls.L2 if lambda2 > 0 else cls.NONE


@with_parameters
class LinearParameters:
    """The keyword parameters whose defaults all linear models share."""

    _: KW_ONLY
    categorical_features: Any = None
    regularization: RegularizationType | str | None = None
    penalty_factors: Data = None
    positive: bool = False
    cv: Any = None
    one_standard_error: bool = False
    fit_intercept: bool = True
    solver: str | Optimizer = "auto"
    penalty: Penalty | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool = False


class Settings(NamedTuple):
    """What to minimise, and how.

    Column j has the strengths times `penalty_factors[j]`. If it `standardizes`, that factor is the
    column's variance, of which the L1 term takes the root. A strength that a `search` is to find
    is 1 until there is a `path`.
    """

    lambda1: float
    lambda2: float
    custom_penalty: Penalty | None
    custom_loss: Loss | None
    fit_intercept: bool
    options: SolverOptions
    is_penalty_given: bool
    positive: bool
    standardizes: bool
    penalty_factors: Floats | None
    search: Search | None
    path: PenaltyPath | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """Check and collect an estimator's parameters."""
        first, second, custom = model.lambda1, model.lambda2, vars(model)["penalty"]
        lambda1 = _check_strength("lambda1", first)
        lambda2 = _check_strength("lambda2", second)
        _check_regularization(model.regularization, lambda1, lambda2)
        standardizes, factors = _check_factors(model.penalty_factors, lambda1 or lambda2)
        is_open = first is None and second is None and custom is None
        return cls(
            lambda1,
            lambda2,
            _check_part("penalty", custom, Penalty),
            _check_part("loss", getattr(model, "loss", None), Loss),
            check_flag("fit_intercept", model.fit_intercept),
            _solver_options(model),
            not is_open or model.regularization is not None,
            check_flag("positive", model.positive),
            standardizes,
            factors,
            _check_search(model, lambda1, lambda2),
        )

    def with_groups(self, groups: Data) -> Self:
        """With the groups that the search's splitter is to keep together."""
        if groups is None:
            return self
        if self.search is None:
            raise ValueError("groups needs a cv, or a strength that is 'auto'.")
        return self._replace(search=self.search._replace(groups=groups))

    def for_terms(self, terms: Terms) -> Self:
        """A factor that is given for a column of a table holds for each of its terms."""
        factors = self.penalty_factors
        if factors is None or len(factors) != terms.columns.n_features:
            return self
        return self._replace(penalty_factors=factors[terms.sources])

    def for_columns(self, spread: Floats) -> Self:
        """With the factors for columns of this mean square, less what an intercept explains."""
        if self.standardizes:
            return self._replace(penalty_factors=np.where(spread > 0, spread, 1.0))
        if self.penalty_factors is not None and len(self.penalty_factors) != len(spread):
            raise ValueError(
                f"penalty_factors has {len(self.penalty_factors)} entries, but X has "
                f"{len(spread)} columns."
            )
        return self

    @property
    def regularizer(self) -> Regularizer:
        lambda1: float | Floats = self.lambda1
        lambda2: float | Floats = self.lambda2
        if (factors := self.penalty_factors) is not None:
            lambda1 = self.lambda1 and lambda1 * (
                np.sqrt(factors) if self.standardizes else factors
            )
            lambda2 = self.lambda2 and lambda2 * factors
        return Regularizer(lambda1, lambda2, self.custom_penalty, positive=self.positive)

    @property
    def is_penalized(self) -> bool:
        return self.lambda1 > 0 or self.lambda2 > 0 or self.custom_penalty is not None

    @property
    def is_plain(self) -> bool:
        """Whether the objective is the built-in loss alone, without a constraint."""
        return self.custom_loss is None and not (self.is_penalized or self.positive)

    @property
    def has_closed_form(self) -> bool:
        """Whether least squares under these settings is one linear system, for pyml to solve."""
        is_built_in = self.custom_loss is None and self.custom_penalty is None
        return is_built_in and not (self.lambda1 or self.positive) and self.options.solver == "auto"

    def loss(self, built_in: BuiltInLoss) -> BuiltInLoss:
        custom = self.custom_loss
        if custom is None:
            return built_in
        return GradientAdapter(custom.value, custom.gradient, built_in)


def has_fixed_strengths(model: Any) -> bool:
    """The condition for `partial_fit`, which scikit-learn's tools look for with `hasattr`."""
    if isinstance(model.lambda1, str) or isinstance(model.lambda2, str) or model.cv is not None:
        raise AttributeError("partial_fit cannot cross-validate; it takes neither 'auto' nor cv.")
    return True


def _solver_options(model: Any) -> SolverOptions:
    solver, rate, max_iter = model.solver, model.learning_rate, model.max_iter
    if isinstance(solver, str) or not isinstance(solver, Optimizer):
        solver = check_choice("solver (unless an Optimizer)", solver, ("auto", "lbfgs", "gd"))
    elif max_iter is not None or model.tol is None or model.verbose > 0:
        raise ValueError("max_iter, tol=None and verbose do not reach an Optimizer of your own.")
    if rate is not None:
        rate = check_number("learning_rate", rate, above=True)
        if solver not in ("auto", "gd"):
            raise ValueError(f"learning_rate is for solver='gd', not for solver={solver!r}.")
        solver = "gd"
    if max_iter is not None:
        max_iter = check_integer("max_iter", max_iter)
    elif model.tol is None:
        raise ValueError("tol=None runs exactly max_iter steps, so max_iter must be given.")
    else:
        max_iter = DEFAULT_DESCENT_STEPS if rate else DEFAULT_MAX_ITER
    tol = -1.0 if model.tol is None else check_number("tol", model.tol)
    return SolverOptions(solver, rate, max_iter, tol, model.verbose)


def _check_strength(name: str, given: Any) -> float:
    if isinstance(given, str):
        check_choice(f"{name} (unless a number)", given, ("auto",))
        return 1.0
    return 0.0 if given is None else check_number(name, given)


def _check_search(model: Any, lambda1: float, lambda2: float) -> Search | None:
    first = None if isinstance(model.lambda1, str) else lambda1
    second = None if isinstance(model.lambda2, str) else lambda2
    is_cautious = check_flag("one_standard_error", model.one_standard_error)
    is_auto = first is None or second is None
    if is_cautious and not is_auto:
        raise ValueError("one_standard_error needs lambda1='auto' or lambda2='auto'.")
    if is_auto or model.cv is not None:
        return Search(first, second, model.cv, None, is_cautious)
    return None


def _check_factors(given: Data, strength: float) -> tuple[bool, Floats | None]:
    """Whether to standardise, or else the factors, if there are any."""
    if given is None:
        return False, None
    if not strength:
        raise ValueError("penalty_factors needs a lambda1 or a lambda2 above 0.")
    if isinstance(given, str):
        check_choice("penalty_factors (unless an array)", given, ("standardize",))
        return True, None
    factors = check_targets(given, None, "penalty_factors").copy()
    if factors.ndim != 1 or factors.min() < 0:
        raise ValueError("penalty_factors must be a vector of numbers that are not negative.")
    return False, factors


def _check_regularization(declared: Any, lambda1: float, lambda2: float) -> None:
    if declared is None:
        return
    implied = RegularizationType.infer(lambda1, lambda2)
    if check_choice("regularization", declared, list(RegularizationType)) != implied:
        raise ValueError(
            f"regularization='{declared}' does not match lambda1={lambda1:g} and "
            f"lambda2={lambda2:g}, which give '{implied}'."
        )


def _check_part(name: str, part: Any, protocol: type) -> Any:
    if part is None or isinstance(part, protocol):
        return part
    raise ValueError(
        f"{name} must be None or an object with `value` and `gradient` methods, not {part!r}."
        + (" For L1 and L2 penalties, set lambda1 and lambda2." if name == "penalty" else "")
    )
