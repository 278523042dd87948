"""Factories for regression."""

from typing import Any

from pyml.ensemble import EnsembleRegressor
from pyml.linear import RereGLM, RereLinearRegression
from pyml.tree import RereRandomForestRegressor, RereXGboostRegressor


def linear(l1: float | str = 0.0, l2: float | str = 0.0, **parameters: Any) -> RereLinearRegression:
    """Linear regression with these L1 and L2 strengths."""
    return RereLinearRegression(l1, l2, **parameters)


def glm(family: str = "gaussian", **parameters: Any) -> RereGLM:
    """A generalised linear model of this family."""
    return RereGLM(family, **parameters)


def xgboost(**parameters: Any) -> RereXGboostRegressor:
    """Gradient-boosted trees."""
    return RereXGboostRegressor(**parameters)


def random_forest(**parameters: Any) -> RereRandomForestRegressor:
    """A random forest."""
    return RereRandomForestRegressor(**parameters)


def ensemble(strategy: str = "weighted_voting", **parameters: Any) -> EnsembleRegressor:
    """By default a forest, a ridge and boosting, weighted by their held-out errors."""
    return EnsembleRegressor(strategy, **parameters)
