"""Factories for regression."""

from typing import Any

from pyml.linear import RereLinearRegression


def linear(l1: float = 0.0, l2: float = 0.0, **parameters: Any) -> RereLinearRegression:
    """Linear regression with these L1 and L2 strengths."""
    return RereLinearRegression(l1, l2, **parameters)
