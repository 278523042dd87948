"""A linear support vector machine."""

from dataclasses import KW_ONLY

from pyml._base import with_parameters
from pyml._loss import Loss, SquaredHinge
from pyml.linear._classifier import LinearClassifier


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

    lambda2: float | str = 1e-4
    _: KW_ONLY
    lambda1: float | str = 0.0

    def _loss(self, n_classes: int) -> Loss:
        return SquaredHinge(n_classes)
