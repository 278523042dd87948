"""A linear support vector machine."""

from dataclasses import KW_ONLY
from typing import Any

from pyml._base import with_parameters
from pyml.linear._classifier import LinearClassifier
from pyml.linear._problem.losses import SquaredHinge
from pyml.linear._protocols import Loss, Optimizer, Penalty
from pyml.linear._settings import RegularizationType


@with_parameters
class RereLinearSVM(LinearClassifier):
    """A linear SVM with the squared hinge loss, each class against the rest.

    Minimises ``mean(max(0, 1 - sign * score)**2) + lambda2 / 2 * |w|^2 + lambda1 * |w|_1`` for each
    class. The intercept is not penalised. Parameters and attributes are those of
    `RereLogisticRegression`, but `lambda2` comes first and defaults to 1e-4, and there are no
    probabilities.

    Examples
    --------
    >>> RereLinearSVM().fit([[100], [101], [102], [103]], [0, 0, 1, 1]).predict([[101.4], [101.6]])
    array([0, 1])
    """

    lambda2: float = 1e-4
    _: KW_ONLY
    lambda1: float = 0.0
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

    _loss = SquaredHinge
