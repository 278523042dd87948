"""Adapters that make a `Loss` of a user's object, and check what that object returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._loss.base import Loss
from pyml._loss.links import IDENTITY, LOG, Link
from pyml._loss.tweedie import Tweedie

DIFFERENCE_STEP = 1e-5  # near the cube root of float64's precision, the best for central ones
BALANCED = 1e-6  # gradients whose sum is this share of their size cancel, but for rounding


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
        """The score of each output before the first tree.

        None is the log odds for classes. For numbers it is the mean, or the log of the mean if the
        loss is least there.
        """
        return None


class _Adapter(Loss):
    """Takes its outputs, its coding of classes and its default start from the loss it replaces."""

    name = "custom"
    is_compiled = False
    has_trusted_curvature = False

    def __init__(self, replaced: Loss) -> None:
        self.replaced = replaced
        self.n_outputs, self.n_classes = replaced.n_outputs, replaced.n_classes
        self.max_step = replaced.max_step
        if replaced.n_classes:  # else the raw score is the prediction
            self.link = replaced.link

    def start(
        self, targets: NDArray[Any], weights: Floats | None = None, offsets: Floats | None = None
    ) -> Floats:
        return self.replaced.start(targets, weights, offsets)

    def _matrix(self, targets: NDArray[Any]) -> Floats:
        return _read_only(self.target_matrix(targets))


class GradientAdapter(_Adapter):
    """A `pyml.Loss`, given as its two methods. The curvature comes from differences."""

    def __init__(
        self,
        value: Callable[[Floats, Floats], Floats],
        gradient: Callable[[Floats, Floats], Floats],
        replaced: Loss,
        /,
    ) -> None:
        super().__init__(replaced)
        self._value, self._gradient = value, gradient

    def value(self, targets: NDArray[Any], scores: Floats) -> Floats:
        return _by_row("loss.value", self._value(self._matrix(targets), scores), scores)

    def gradient(self, targets: NDArray[Any], scores: Floats) -> Floats:
        return _by_entry("loss.gradient", self._gradient(self._matrix(targets), scores), scores)

    def derivatives(self, targets: NDArray[Any], scores: Floats) -> tuple[Floats, Floats]:
        targets, curvatures = self._matrix(targets), np.empty(scores.shape)
        for k in range(self.n_outputs):
            # curvature = (gradient(score + step) - gradient(score - step)) / (2 step)
            step = np.zeros(scores.shape)
            step[:, k] = DIFFERENCE_STEP * np.maximum(np.abs(scores[:, k]), 1)
            rise = self.gradient(targets, scores + step) - self.gradient(targets, scores - step)
            curvatures[:, k] = np.maximum(rise[:, k], 0) / (2 * step[:, k])
        return self.gradient(targets, scores), curvatures


class BoostingAdapter(_Adapter):
    """An `XGBoostLossFunction`."""

    def __init__(self, function: XGBoostLossFunction, replaced: Loss, /) -> None:
        super().__init__(replaced)
        self.function = function

    def suited_to(
        self, targets: Floats, weights: Floats | None = None, offsets: Floats | None = None
    ) -> Loss:
        """A function whose scores are logs of the mean starts and steps as Poisson's loss does."""
        is_on_log_scale = (
            not self.n_classes
            and targets.min() >= 0
            and not self._is_least_at(IDENTITY, targets, weights)
            and self._is_least_at(LOG, targets, weights)
        )
        return type(self)(self.function, Tweedie(1, self.n_outputs)) if is_on_log_scale else self

    def value(self, targets: NDArray[Any], scores: Floats) -> Floats:
        values = self.function.compute_loss(_read_only(scores), self._matrix(targets))
        if np.ndim(values) == 0:
            return np.full(len(scores), values, np.float64)
        return _by_row("compute_loss", values, scores)

    def derivatives(self, targets: NDArray[Any], scores: Floats) -> tuple[Floats, Floats]:
        arguments = _read_only(scores), self._matrix(targets)
        gradients = _by_entry(
            "compute_gradient", self.function.compute_gradient(*arguments), scores
        )
        hessians = _by_entry("compute_hessian", self.function.compute_hessian(*arguments), scores)
        if hessians.min() < 0:
            raise ValueError(
                "compute_hessian returned a negative value; return a positive stand-in."
            )
        return gradients, hessians

    def start(
        self, targets: NDArray[Any], weights: Floats | None = None, offsets: Floats | None = None
    ) -> Floats:
        given = self.function.initial_prediction(self._matrix(targets), weights)
        if given is None:
            return super().start(targets, weights, offsets)
        return np.full(self.n_outputs, given, np.float64)

    def curvature_unit(self, targets: NDArray[Any], weights: Floats | None = None) -> Floats:
        if self.replaced.link is not LOG:
            return super().curvature_unit(targets, weights)
        typical = self.replaced.curvature_unit(targets, weights)[None]
        units: Floats = self.derivatives(typical, np.log(typical))[1][0]
        return np.where(units > 0, units, 1.0)

    def _is_least_at(self, link: Link, targets: Floats, weights: Floats | None) -> bool:
        """Whether the gradients cancel at the mean, as a likelihood's with this link do."""
        matrix = self._matrix(targets)
        with np.errstate(all="ignore"):
            scores = np.tile(link.forward(np.average(matrix, 0, weights)), (len(matrix), 1))
            gradients = self.derivatives(matrix, scores)[0]
            size = np.average(np.abs(gradients), 0, weights)
            imbalance = np.abs(np.average(gradients, 0, weights))
        return bool(np.all(np.isfinite(size) & (imbalance <= BALANCED * size)))


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view


def _by_row(method: str, returned: Any, scores: Floats) -> Floats:
    values = np.asarray(returned, np.float64)
    if values.shape not in (scores.shape, scores.shape[:1]):
        raise ValueError(f"{method} must return one number per row, not shape {values.shape}.")
    return values if values.ndim == 1 else values.sum(axis=1)


def _by_entry(method: str, returned: Any, scores: Floats) -> Floats:
    values = np.asarray(returned, np.float64)
    if values.shape != scores.shape:
        raise ValueError(f"{method} must return shape {scores.shape}, not {values.shape}.")
    return values
