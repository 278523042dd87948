from . import ML, cluster, datasets, ensemble, linear, metrics, model_selection, preprocessing, tree
from ._core.config import show_config
from ._supervised import ClassificationResult
from .cluster import GaussianMixtureModel, GMMClustering, KMeansPlusPlus
from .ensemble import EnsembleClassifier, EnsembleResult, EnsembleStrategy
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
from .metrics import ClassificationMetrics, ClusteringMetrics, RegressionMetrics
from .model_selection import CrossValidation, CrossValidationResult
from .preprocessing import MeanRangeScaler, TableEncoder, ZScoreScaler
from .tree import (
    RandomForestResult,
    RereRandomForest,
    RereRandomForestRegressor,
    RereXGboost,
    RereXGboostRegressor,
    RFTree,
    SplitCriterion,
    XGBoostLossFunction,
    XGBoostResult,
    XGTree,
)

__version__: str
__all__ = [
    "ML",
    "ClassificationMetrics",
    "ClassificationResult",
    "ClusteringMetrics",
    "CrossValidation",
    "CrossValidationResult",
    "EnsembleClassifier",
    "EnsembleResult",
    "EnsembleStrategy",
    "GMMClustering",
    "GaussianMixtureModel",
    "KMeansPlusPlus",
    "LogisticRegressionResult",
    "MeanRangeScaler",
    "RFTree",
    "RandomForestResult",
    "RegressionMetrics",
    "RegressionResult",
    "RegularizationType",
    "RereLasso",
    "RereLinearRegression",
    "RereLinearSVM",
    "RereLogisticRegression",
    "RereRandomForest",
    "RereRandomForestRegressor",
    "RereRidge",
    "RereXGboost",
    "RereXGboostRegressor",
    "SplitCriterion",
    "TableEncoder",
    "XGBoostLossFunction",
    "XGBoostResult",
    "XGTree",
    "ZScoreScaler",
    "cluster",
    "datasets",
    "ensemble",
    "linear",
    "metrics",
    "model_selection",
    "preprocessing",
    "show_config",
    "tree",
]
