"""The checked parameters that all linear models share."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any, Self

from pyml._base import with_parameters
from pyml._data import check_choice, check_flag, check_integer, check_number
from pyml.linear._protocols import Loss, Optimizer, Penalty

DEFAULT_MAX_ITER = 10_000
DEFAULT_DESCENT_STEPS = 1_000_000


class RegularizationType(StrEnum):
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
    """The keyword parameters of every linear model."""

    _: KW_ONLY
    regularization: RegularizationType | str | None = None
    fit_intercept: bool = True
    solver: str | Optimizer = "auto"
    loss: Loss | None = None
    penalty: Penalty | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    verbose: bool = False


@dataclass(frozen=True)
class Settings:
    """What to minimise, and how. A negative `tol` is never met."""

    lambda1: float
    lambda2: float
    fit_intercept: bool
    solver: str | Optimizer
    loss: Loss | None
    penalty: Penalty | None
    learning_rate: float | None
    max_iter: int
    tol: float
    verbose: bool

    @classmethod
    def of(cls, model: Any) -> Self:
        """Check and collect an estimator's parameters."""
        lambda1 = check_number("lambda1", model.lambda1)
        lambda2 = check_number("lambda2", model.lambda2)
        _check_regularization(model.regularization, lambda1, lambda2)
        solver, rate = model.solver, model.learning_rate
        if isinstance(solver, str) or not isinstance(solver, Optimizer):
            solver = check_choice("solver (unless an Optimizer)", solver, ("auto", "lbfgs", "gd"))
        if rate is not None:
            rate = check_number("learning_rate", rate, above=True)
            if solver not in ("auto", "gd"):
                raise ValueError(f"learning_rate is for solver='gd', not for solver={solver!r}.")
            solver = "gd"
        if model.max_iter is not None:
            max_iter = check_integer("max_iter", model.max_iter)
        elif model.tol is None:
            raise ValueError("tol=None runs exactly max_iter steps, so max_iter must be given.")
        else:
            max_iter = DEFAULT_DESCENT_STEPS if rate else DEFAULT_MAX_ITER
        return cls(
            lambda1,
            lambda2,
            check_flag("fit_intercept", model.fit_intercept),
            solver,
            _check_part("loss", model.loss, Loss),
            _check_part("penalty", model.penalty, Penalty),
            rate,
            max_iter,
            -1.0 if model.tol is None else check_number("tol", model.tol),
            bool(model.verbose),
        )

    @property
    def regularization(self) -> RegularizationType:
        return RegularizationType.infer(self.lambda1, self.lambda2)

    @property
    def is_penalized(self) -> bool:
        return self.lambda1 > 0 or self.lambda2 > 0 or self.penalty is not None

    @property
    def is_standard(self) -> bool:
        """Whether pyml knows the whole problem and may choose the method."""
        return self.solver == "auto" and self.loss is None and self.penalty is None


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
