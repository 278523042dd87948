"""A user's own parts, which only pickle can store. Stored pickles name this module."""

import numpy as np
from scipy.optimize import minimize

import pyml


class LogCosh:
    def value(self, y, scores):
        return np.logaddexp(scores - y, y - scores) - np.log(2)

    def gradient(self, y, scores):
        return np.tanh(scores - y)


class Smoothness:
    def value(self, coef):
        return 0.1 * float((np.diff(coef) ** 2).sum())

    def gradient(self, coef):
        steps = 0.2 * np.diff(coef)
        return np.pad(steps, ((0, 0), (1, 0))) - np.pad(steps, ((0, 0), (0, 1)))


class Bfgs:
    def minimize(self, function, start):
        return minimize(function, start, jac=True, method="BFGS", tol=1e-9).x


class Asymmetric(pyml.XGBoostLossFunction):
    def compute_loss(self, predictions, targets):
        return self.compute_hessian(predictions, targets) * (predictions - targets) ** 2 / 2

    def compute_gradient(self, predictions, targets):
        return self.compute_hessian(predictions, targets) * (predictions - targets)

    def compute_hessian(self, predictions, targets):
        return np.where(predictions > targets, 3.0, 1.0)


class LabelledRidge(pyml.RereRidge):
    """A subclass with an attribute of its own."""

    def fit(self, X, y):
        super().fit(X, y)
        self.label_ = "fitted by a subclass"
        return self
