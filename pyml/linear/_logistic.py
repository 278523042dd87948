"""Logistic regression for two classes or more."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._linalg.classes import Probabilities
from pyml._supervised import ClassificationResult
from pyml.linear._classifier import LinearClassifier
from pyml.linear._inference.likelihood import Information, is_cheap, is_separable
from pyml.linear._inference.summary import Summary
from pyml.linear._problem.class_rows import ClassProblem
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.losses import LogLoss
from pyml.linear._protocols import Loss, Optimizer, Penalty
from pyml.linear._settings import RegularizationType, Settings


@dataclass(frozen=True)
class LogisticRegressionResult(ClassificationResult):
    """`weights` is `coef_` flattened row by row, and `bias` is `intercept_`."""

    weights: Floats
    bias: Floats


@with_parameters
class RereLogisticRegression(LinearClassifier):
    """Logistic regression: a sigmoid for two classes, a softmax for more.

    Minimises ``mean log loss + lambda1 * |W|_1 + lambda2 / 2 * |W|^2``. The intercept is never
    penalised, and X needs no scaling. On tall data a fit takes about ten passes over X.

    Parameters
    ----------
    lambda1, lambda2, regularization, fit_intercept, penalty, learning_rate, max_iter, n_jobs
        As in `RereLinearRegression`.
    class_weight : dict or "balanced", optional
        A factor on the weights of each label's rows. "balanced" gives all classes equal weight.
    solver : {"auto", "lbfgs", "gd"} or Optimizer, default "auto"
        "auto" is L-BFGS preconditioned by a sampled Hessian, or proximal Newton under L1.
    loss : Loss, optional
        Replaces the log loss. Its `y` holds 1 where a row is in the output's class, else 0.
    verbose : bool, default False
        Show a progress bar.
    tol : float or None, default 1e-6
        Stop once no entry of the gradient exceeds this, with X and the class indicators scaled to
        about unit variance. None runs exactly `max_iter` steps.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    separable_ : bool
        After `fit`, whether an unpenalised model separates the training rows perfectly.
    loss_, n_iter_, converged_, regularization_, history_
        As in `RereLinearRegression`.

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> round(RereLogisticRegression().fit(X, y).score(X, y), 4)
    0.9867
    """

    lambda1: float = 0.0
    lambda2: float = 0.0
    _: KW_ONLY
    regularization: RegularizationType | str | None = None
    fit_intercept: bool = True
    class_weight: dict[Any, float] | str | None = None
    solver: str | Optimizer = "auto"
    loss: Loss | None = None
    penalty: Penalty | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = 1e-6
    n_jobs: int | None = None
    verbose: bool = False

    separable_: bool = field(init=False)

    _loss = LogLoss

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        matrix, names = self._check_new_features(X)
        probabilities = np.empty((matrix.shape[0], len(self.classes_)))
        self._sweep(matrix, names, Probabilities(probabilities))
        return probabilities

    @property
    def result_(self) -> LogisticRegressionResult:
        """The outcome of the fit, as one record."""
        self._require_fitted()
        return LogisticRegressionResult(
            self.classes_, self.loss_, self.coef_.ravel(), self.intercept_
        )

    def summary(
        self,
        confidence: float = 0.95,
        *,
        X: Data = None,
        y: Data = None,
        sample_weight: Data = None,
    ) -> Summary:
        """Standard errors, z and p values and confidence intervals of an unpenalised fit.

        With more than two classes, the terms are log odds against the first class. The training
        rows must be passed again after `partial_fit`, or where their Hessian would have cost more
        than the fit.
        """
        self._require_plain()
        information: Information | None = self.__dict__.get("_information_")
        with self._computing(self._fitted_names()) as threads:
            if X is not None:
                rows = self._labelled_rows(
                    self._check_new_features(X)[0], y, sample_weight, self.classes_
                )
                problem = ClassProblem.of(
                    rows, len(self.classes_), LogLoss, Settings.of(self), threads
                )
                information = Information.of(
                    problem, problem.objective.frame.theta(self.coef_, self.intercept_)
                )
            elif information is None:
                raise ValueError("This fit kept no Hessian; pass its rows as summary(X=X, y=y).")
            return information.summary(
                self._column_labels(), self.classes_.tolist(), confidence, threads
            )

    def _inspect(self, problem: Problem, theta: Floats, mean_loss: float) -> dict[str, Any]:
        settings = problem.objective.settings
        if settings.is_penalized or settings.loss is not None:
            return {"separable_": False}
        information = Information.of(problem, theta) if is_cheap(problem) else None
        return {"separable_": is_separable(problem, theta, mean_loss), "_information_": information}
