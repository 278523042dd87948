"""Gradient-boosted trees for classification and regression."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import (
    check_choice,
    check_labels,
    check_number,
    check_one_target,
    check_weights,
    encode_labels,
)
from pyml._linalg.classes import Probabilities
from pyml._supervised import ClassificationResult, Regressor
from pyml.tree._boost.losses import Loss, class_loss, regression_loss
from pyml.tree._booster import Booster
from pyml.tree._estimator import Part, TreeClassifier
from pyml.tree._model.views import XGTree


@dataclass(frozen=True)
class XGBoostResult(ClassificationResult):
    """The trees, the losses round by round, the gain importances and the starting scores.

    `classes` is empty for a regressor.
    """

    trees: list[XGTree]
    train_loss_history: Floats
    validation_loss_history: Floats
    feature_importance: Floats
    initial_predictions: Floats

    @classmethod
    def of(cls, model: Booster) -> Self:
        trees, history = model.trees_, model.train_loss_history_
        return cls(
            getattr(model, "classes_", np.empty(0)),
            float(history[model.n_estimators_ - 1]),
            trees,
            history,
            model.validation_loss_history_,
            model.feature_importances_,
            model.initial_predictions_,
        )


@with_parameters
class RereXGboost(TreeClassifier, Booster):
    """Gradient-boosted trees for two classes or more (Chen and Guestrin, 2016).

    Each tree minimises a second-order model of the summed log loss, plus ``gamma`` per leaf and
    ``reg_lambda / 2 * v**2 + reg_alpha * |v|`` per leaf value. X may hold text, categories, dates
    and gaps. A round costs about ``n_rows * n_features * max_depth / 2`` additions per class.

    Parameters
    ----------
    n_estimators : int, default 100
        Rounds. Each adds one tree, or with more than two classes one per class.
    learning_rate : float, default 0.1
    max_depth : int, default 6
    reg_alpha, reg_lambda, gamma : float, default 0, 1, 0
    min_child_weight : float, default 0.001
        The least sum of second derivatives in a leaf.
    max_bins : int, default 255
        Bins per numeric column, from 2 to 255.
    subsample : float or "auto", default "auto"
        The share of the rows that choose each tree's splits. All rows give the leaf values. "auto"
        is 0.7 with more than two classes and otherwise 1, but falls as far as 0.3 where there are
        thousands of informative rows for every leaf.
    colsample_bytree : float, default 1
        The share of the columns that each tree may use.
    loss : "auto" or XGBoostLossFunction, default "auto"
        "auto" is logistic for two classes and softmax for more.
    early_stopping_rounds : int, optional
        Stop after this many rounds without a new best validation loss, and keep the best round.
    validation_fraction : float, default 0.1
        The rows held out for early stopping if `fit` gets no `eval_set`.
    monotone_constraints : dict or sequence, optional
        1 or -1 for a column that may only raise or only lower the score.
    categorical_features : names, positions or a mask, optional
        Columns to take as categories, besides those with text or a categorical type.
    class_weight : dict or "balanced", optional
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_estimators_ : int
        The rounds kept.
    train_loss_history_, validation_loss_history_ : ndarray
        The mean loss after each round that ran. The second is empty without validation rows.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the total gain.
    initial_predictions_ : ndarray of shape (n_outputs,)
    categories_ : dict
        The levels of each categorical column, by position.

    Examples
    --------
    >>> X, y = [["red", 1.0], ["blue", None], ["red", 3.0], ["blue", 2.0]], ["a", "b", "a", "b"]
    >>> RereXGboost().fit(X, y).predict([["blue", 1.0]]).tolist()
    ['b']
    """

    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, eval_set: Data = None) -> Self:
        """Weights are counts. `eval_set` is (X, y) or (X, y, sample_weight)."""
        self._boost(X, y, sample_weight, eval_set)
        return self

    def decision_function(self, X: Data) -> Floats:
        """Raw scores of shape (n_rows,) for two classes, else (n_rows, n_classes)."""
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        table = self._new_table(X)
        probabilities = np.empty((table.n_rows, len(self.classes_)))
        self._sweep(table, Probabilities(probabilities))
        return probabilities

    @property
    def result_(self) -> XGBoostResult:
        """The outcome of the fit, as one record."""
        return XGBoostResult.of(self)

    def _read_targets(
        self, y: Data, n_rows: int, sample_weight: Data
    ) -> tuple[Floats, Floats | None, dict[str, Any]]:
        weights = check_weights(sample_weight, n_rows)
        (classes, codes), weights = check_labels(y, n_rows, weights, self.class_weight)
        return codes.astype(np.float64), weights, {"classes_": classes}

    def _read_eval_targets(self, y: Data, n_rows: int, fitted: dict[str, Any]) -> Floats:
        codes = encode_labels(y, n_rows).codes_among(fitted["classes_"], "eval_set", "y")
        return codes.astype(np.float64)

    def _built_in_loss(self, name: Any, train: Part) -> Loss:
        n_classes = int(train.targets.max()) + 1
        own_name = "logistic" if n_classes == 2 else "softmax"
        check_choice("loss (unless an XGBoostLossFunction)", name, ("auto", "log_loss", own_name))
        return class_loss(train.targets, n_classes, train.weights)


@with_parameters
class RereXGboostRegressor(Regressor, Booster):
    """Gradient-boosted trees for a numeric target. See `RereXGboost` for all but these parameters.

    Parameters
    ----------
    loss : {"squared_error", "huber", "quantile", "poisson"} or XGBoostLossFunction
        The default is half the squared error.
    quantile : float, default 0.5
        Which quantile the quantile loss predicts.
    huber_delta : float, optional
        The error at which the Huber loss turns linear; by default twice the median absolute
        deviation of y.

    Examples
    --------
    >>> from pyml.datasets import load_concrete
    >>> X, y = load_concrete(return_X_y=True)
    >>> RereXGboostRegressor().fit(X, y).score(X, y) > 0.97
    True
    """

    _: KW_ONLY
    loss: Any = "squared_error"
    quantile: float = 0.5
    huber_delta: float | None = None

    _is_log_scale_: bool = field(init=False)

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, eval_set: Data = None) -> Self:
        """Weights are counts. `eval_set` is (X, y) or (X, y, sample_weight)."""
        self._boost(X, y, sample_weight, eval_set)
        return self

    def predict(self, X: Data) -> Floats:
        """The predicted target. Under the Poisson loss that is exp of the raw score."""
        scores = self._scores(X)[:, 0]
        return np.exp(scores) if self._is_log_scale_ else scores

    @property
    def result_(self) -> XGBoostResult:
        """The outcome of the fit, as one record."""
        return XGBoostResult.of(self)

    def _read_targets(
        self, y: Data, n_rows: int, sample_weight: Data
    ) -> tuple[Floats, Floats | None, dict[str, Any]]:
        return check_one_target(y, n_rows), check_weights(sample_weight, n_rows), {}

    def _read_eval_targets(self, y: Data, n_rows: int, fitted: dict[str, Any]) -> Floats:
        return check_one_target(y, n_rows)

    def _built_in_loss(self, name: Any, train: Part) -> Loss:
        names = ("auto", "squared_error", "huber", "quantile", "poisson")
        name = check_choice("loss (unless an XGBoostLossFunction)", name, names)
        quantile = check_number("quantile", self.quantile, 1e-9, 1 - 1e-9)
        delta = (
            None
            if self.huber_delta is None
            else check_number("huber_delta", self.huber_delta, above=True)
        )
        return regression_loss(
            "squared_error" if name == "auto" else name,
            train.targets,
            train.weights,
            quantile,
            delta,
        )
