"""Factories and tools for classification."""

from typing import Any

from pyml.ensemble import EnsembleClassifier
from pyml.linear import RereLinearSVM, RereLogisticRegression
from pyml.metrics import ClassificationMetrics
from pyml.model_selection import CrossValidation
from pyml.tree import RereRandomForest, RereXGboost

classification_metrics = ClassificationMetrics.of_model
k_fold_cross_validation = CrossValidation.k_fold_cross_validation


def logistic_regression(
    l1: float | str | None = None, l2: float | str | None = None, **parameters: Any
) -> RereLogisticRegression:
    """Logistic regression with these L1 and L2 strengths, if any."""
    return RereLogisticRegression(l1, l2, **parameters)


def svm(**parameters: Any) -> RereLinearSVM:
    """A linear support vector machine."""
    return RereLinearSVM(**parameters)


def xgboost(**parameters: Any) -> RereXGboost:
    """Gradient-boosted trees."""
    return RereXGboost(**parameters)


def random_forest(**parameters: Any) -> RereRandomForest:
    """A random forest."""
    return RereRandomForest(**parameters)


def ensemble(strategy: str = "weighted_voting", **parameters: Any) -> EnsembleClassifier:
    """By default a forest, logistic regression and boosting, weighted by their held-out loss."""
    return EnsembleClassifier(strategy, **parameters)
