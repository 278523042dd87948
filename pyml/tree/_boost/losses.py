"""What a booster minimises: the built-in losses, and the base class for a user's own."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._errors import OUT_OF_RANGE
from pyml.tree._boost.gradients import Gradients, Kind
from pyml.tree._boost.quantiles import group_quantiles

# The most that one tree may move a score on a log scale. Newton's step has no limit of its own
# where a class or a count is rare.
MAX_CLASS_STEP, MAX_POISSON_STEP = 4.0, 1.0
HUBER_WIDTH = 2.0  # median absolute deviations, which is 1.35 standard deviations of normal data


class XGBoostLossFunction(ABC):
    """Subclass this for a loss of your own.

    Both arguments have shape (n_rows, n_outputs). `predictions` are raw scores. For a classifier,
    `targets` is 1 where the row is in the output's class, else 0. pyml applies the sample weights.
    """

    @abstractmethod
    def compute_loss(self, predictions: Floats, targets: Floats) -> Floats | float:
        """The loss of each entry or of each row. A single number is taken as the mean loss."""

    @abstractmethod
    def compute_gradient(self, predictions: Floats, targets: Floats) -> Floats:
        """The first derivative by each prediction."""

    @abstractmethod
    def compute_hessian(self, predictions: Floats, targets: Floats) -> Floats:
        """The second derivative by each prediction, or a positive stand-in for it."""

    def initial_prediction(self, targets: Floats, weights: Floats | None) -> Floats | None:
        """The score of each output before the first tree. None is the mean, or the log odds."""
        return None


@dataclass(frozen=True)
class Loss:
    """A loss with its starting scores. Boosting works on (score - origin) / unit."""

    kind: Kind
    base: Floats
    parameter: float = 0.0
    origin: float = 0.0
    unit: float = 1.0
    max_step: float = math.inf
    custom: XGBoostLossFunction | None = None

    @property
    def loss_unit(self) -> float:
        return self.unit if self.kind == Kind.QUANTILE else self.unit**2


def class_loss(codes: Floats, n_classes: int, weights: Floats | None) -> Loss:
    logs = np.log(np.bincount(codes.astype(np.intp), weights, n_classes))
    if n_classes == 2:
        return Loss(Kind.LOGISTIC, logs[1:] - logs[0], max_step=MAX_CLASS_STEP)
    return Loss(Kind.SOFTMAX, logs - logs.mean(), max_step=MAX_CLASS_STEP)


def regression_loss(
    name: str, y: Floats, weights: Floats | None, quantile: float, delta: float | None
) -> Loss:
    """Targets are centred and scaled in float64, so that derivatives fit float32."""
    if name == "poisson":
        mean = float(np.average(y, weights=weights))
        if y.min() < 0 or mean == 0:
            raise ValueError("The Poisson loss needs a y that is never negative and not all zero.")
        return Loss(Kind.POISSON, np.log([mean]), max_step=MAX_POISSON_STEP)
    if name == "squared_error":
        origin = float(y[0] + np.average(y - y[0], weights=weights))
    else:
        origin = _quantile(y, weights, quantile if name == "quantile" else 0.5)
    deviations = np.abs(y - origin)
    unit = math.ldexp(1, math.frexp(deviations.max())[1])
    if not 1e-140 < unit < 1e140:
        raise ValueError(f"y {OUT_OF_RANGE}.")
    if name == "huber":
        spread = _quantile(deviations, weights, 0.5) or np.average(deviations, weights=weights) or 1
        return Loss(Kind.HUBER, np.zeros(1), (delta or HUBER_WIDTH * spread) / unit, origin, unit)
    kind = Kind.QUANTILE if name == "quantile" else Kind.SQUARED
    return Loss(kind, np.zeros(1), quantile, origin, unit)


def custom_loss(
    custom: XGBoostLossFunction, default: Loss, targets: Floats, weights: Floats | None
) -> Loss:
    """A user's loss in place of `default`, whose starting scores it takes if it has none."""
    n_outputs = len(default.base)
    given = custom.initial_prediction(_target_matrix(targets, n_outputs), weights)
    base = default.base + default.origin if given is None else np.full(n_outputs, given, np.float64)
    return Loss(Kind.GIVEN, base, max_step=default.max_step, custom=custom)


class Weighing(NamedTuple):
    """The weights of the rows in all shards. As many `n_even_rows` would be as informative."""

    n_rows: int
    total: float
    n_even_rows: float

    @classmethod
    def of(cls, n_rows: int, weights: Floats | None) -> Self:
        if weights is None:
            return cls(n_rows, float(n_rows), float(n_rows))
        total = float(weights.sum())
        return cls(n_rows, total, total**2 / float(weights @ weights))


class RowLosses:
    """A loss on one shard's rows. After `update`, `gradients` holds the derivatives."""

    def __init__(
        self, loss: Loss, targets: Floats, weights: Floats | None, whole: Weighing, threads: int
    ) -> None:
        self.loss, self.weights, self.whole = loss, weights, whole
        is_shifted = loss.origin != 0 or loss.unit != 1
        self.targets = (
            (targets - loss.origin) / loss.unit if is_shifted else np.ascontiguousarray(targets)
        )
        # float32 holds the weights relative to a power of two near their mean.
        self.weight_unit = math.ldexp(1, math.frexp(whole.total / whole.n_rows)[1] - 1)
        relative = None if weights is None else weights / self.weight_unit
        self.gradients = Gradients(
            loss.kind, loss.parameter, self.targets, relative, len(loss.base), threads
        )
        self.matrix = None if loss.custom is None else _target_matrix(targets, len(loss.base))

    def update(self, scores: Floats) -> Floats:
        """Per output, the sums of |gradient|, hessian and gradient^2, then the loss's.

        The first output's last entry is these rows' part of the mean loss.
        """
        custom_mean = (
            None if self.loss.custom is None else self._call(self.loss.custom, scores.T.copy())
        )
        sums = self.gradients.update(scores)
        if not math.isfinite(sums.sum()):
            raise ValueError(
                "The loss or its derivatives are not finite; try a lower learning_rate."
            )
        if custom_mean is None:
            sums[0, 3] = sums[0, 3] * self.weight_unit / self.whole.total * self.loss.loss_unit
        else:
            own_weight = len(self.targets) if self.weights is None else self.weights.sum()
            sums[0, 3] = custom_mean * (own_weight / self.whole.total)
        return sums

    def _call(self, custom: XGBoostLossFunction, predictions: Floats) -> float:
        assert self.matrix is not None
        predictions.flags.writeable = False
        for name, out in (
            ("gradient", self.gradients.gradients),
            ("hessian", self.gradients.hessians),
        ):
            values = np.asarray(getattr(custom, f"compute_{name}")(predictions, self.matrix))
            if values.shape != predictions.shape:
                raise ValueError(
                    f"compute_{name} must return shape {predictions.shape}, not {values.shape}."
                )
            out[:, : len(values)] = values.T
        if self.gradients.hessians.min() < 0:
            raise ValueError(
                "compute_hessian returned a negative value; return a positive stand-in."
            )
        losses = np.asarray(custom.compute_loss(predictions, self.matrix), np.float64)
        return float(losses if losses.ndim == 0 else np.average(losses, 0, self.weights).sum())


def _target_matrix(targets: Floats, n_outputs: int) -> Floats:
    matrix = (
        targets[:, None].copy()
        if n_outputs == 1
        else 1.0 * (targets[:, None] == np.arange(n_outputs))
    )
    matrix.flags.writeable = False
    return matrix


def _quantile(values: Floats, weights: Floats | None, share: float) -> float:
    groups = np.zeros(len(values), np.intp)
    return float(group_quantiles(groups, 1, np.ascontiguousarray(values), weights, share)[0])
