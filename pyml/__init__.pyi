from . import ML, datasets, linear, metrics, preprocessing
from ._core.config import show_config
from .linear import (
    RegressionResult,
    RegularizationType,
    RereLasso,
    RereLinearRegression,
    RereRidge,
)
from .metrics import RegressionMetrics
from .preprocessing import MeanRangeScaler, ZScoreScaler

__version__: str
__all__ = [
    "ML",
    "MeanRangeScaler",
    "RegressionMetrics",
    "RegressionResult",
    "RegularizationType",
    "RereLasso",
    "RereLinearRegression",
    "RereRidge",
    "ZScoreScaler",
    "datasets",
    "linear",
    "metrics",
    "preprocessing",
    "show_config",
]
