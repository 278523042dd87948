"""Linear models: one problem definition (loss, penalty, design matrix) under several solvers."""

from pyml.linear._glm import GLMResult, RereGLM
from pyml.linear._history import History
from pyml.linear._inference.summary import Summary
from pyml.linear._logistic import LogisticRegressionResult, RereLogisticRegression
from pyml.linear._path import PenaltyPath
from pyml.linear._protocols import Loss, Optimizer, Penalty
from pyml.linear._regression import RegressionResult, RereLasso, RereLinearRegression, RereRidge
from pyml.linear._settings import RegularizationType
from pyml.linear._svm import RereLinearSVM

__all__ = [
    "GLMResult",
    "History",
    "LogisticRegressionResult",
    "Loss",
    "Optimizer",
    "Penalty",
    "PenaltyPath",
    "RegressionResult",
    "RegularizationType",
    "RereGLM",
    "RereLasso",
    "RereLinearRegression",
    "RereLinearSVM",
    "RereLogisticRegression",
    "RereRidge",
    "Summary",
]
