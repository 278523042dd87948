"""Tree models. They share the table reader, the binner, the node format and the predictor."""

from pyml.tree._losses import XGBoostLossFunction
from pyml.tree._views import XGTree
from pyml.tree._xgboost import RereXGboost, RereXGboostRegressor, XGBoostResult

__all__ = ["RereXGboost", "RereXGboostRegressor", "XGBoostLossFunction", "XGBoostResult", "XGTree"]
