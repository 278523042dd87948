from . import ML, datasets, linear, metrics, model_selection, preprocessing, tree
from ._core.config import show_config
from ._supervised import ClassificationResult
from .linear import (
    LogisticRegressionResult,
    RegressionResult,
    RegularizationType,
    RereLasso,
    RereLinearRegression,
    RereLinearSVM,
    RereLogisticRegression,
    RereRidge,
)
from .metrics import ClassificationMetrics, RegressionMetrics
from .model_selection import CrossValidation, CrossValidationResult
from .preprocessing import MeanRangeScaler, ZScoreScaler
from .tree import RereXGboost, RereXGboostRegressor, XGBoostLossFunction, XGBoostResult, XGTree

__version__: str
__all__ = [
    "ML",
    "ClassificationMetrics",
    "ClassificationResult",
    "CrossValidation",
    "CrossValidationResult",
    "LogisticRegressionResult",
    "MeanRangeScaler",
    "RegressionMetrics",
    "RegressionResult",
    "RegularizationType",
    "RereLasso",
    "RereLinearRegression",
    "RereLinearSVM",
    "RereLogisticRegression",
    "RereRidge",
    "RereXGboost",
    "RereXGboostRegressor",
    "XGBoostLossFunction",
    "XGBoostResult",
    "XGTree",
    "ZScoreScaler",
    "datasets",
    "linear",
    "metrics",
    "model_selection",
    "preprocessing",
    "show_config",
    "tree",
]
