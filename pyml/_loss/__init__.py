"""Losses, for linear models and boosting alike. `base.pyx` says what a new one must give."""

from pyml._loss.base import Loss
from pyml._loss.custom import BoostingAdapter, GradientAdapter, XGBoostLossFunction
from pyml._loss.hinge import SquaredHinge
from pyml._loss.huber import Huber
from pyml._loss.logistic import Logistic, Softmax, log_loss
from pyml._loss.quantile import AbsoluteError, Pinball
from pyml._loss.squared import SquaredError
from pyml._loss.step import LossStep
from pyml._loss.tweedie import Tweedie

__all__ = [
    "AbsoluteError",
    "BoostingAdapter",
    "GradientAdapter",
    "Huber",
    "Logistic",
    "Loss",
    "LossStep",
    "Pinball",
    "Softmax",
    "SquaredError",
    "SquaredHinge",
    "Tweedie",
    "XGBoostLossFunction",
    "log_loss",
]
