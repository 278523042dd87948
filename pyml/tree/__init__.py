"""Tree models. They share the table reader, the binner, the node format and the predictor."""

from pyml._loss import XGBoostLossFunction
from pyml.tree._boost.rounds import BoostingRound
from pyml.tree._forest import (
    RandomForestResult,
    RereRandomForest,
    RereRandomForestRegressor,
    SplitCriterion,
)
from pyml.tree._model.unpacked import UnpackedTrees as UnpackedTrees  # for pyml.export
from pyml.tree._model.views import RFTree, XGTree
from pyml.tree._xgboost import RereXGboost, RereXGboostRegressor, XGBoostResult

__all__ = [
    "BoostingRound",
    "RFTree",
    "RandomForestResult",
    "RereRandomForest",
    "RereRandomForestRegressor",
    "RereXGboost",
    "RereXGboostRegressor",
    "SplitCriterion",
    "XGBoostLossFunction",
    "XGBoostResult",
    "XGTree",
]
