"""Gradient-boosted trees for classification and regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._data import check_choice, check_labels, check_number, check_targets, encode_labels
from pyml._data.vectors import as_vector
from pyml._linalg.classes import BestClass, Probabilities
from pyml._loss import AbsoluteError, Huber, Loss, Pinball, SquaredError, Tweedie, log_loss
from pyml._loss.links import LINKS
from pyml._source import Gathered, in_memory
from pyml._supervised import ClassificationResult, Regressor
from pyml._uncertainty import Estimate, PredictsIntervals, PredictsSets
from pyml.metrics import r2_score
from pyml.tree._boost.rounds import Watch
from pyml.tree._boost.state import BoosterState
from pyml.tree._booster import Booster
from pyml.tree._estimator import TreeClassifier
from pyml.tree._model.views import XGTree

LOSS_NAME = "loss (unless an XGBoostLossFunction)"
TWEEDIE_POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}
REGRESSION_LOSSES = [
    "auto",
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    *TWEEDIE_POWERS,
]
LOSS_PARAMETERS = {"quantile": "quantile", "huber_delta": "huber", "power": "tweedie"}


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
    def of(cls, state: BoosterState) -> Self:
        return cls(
            state.classes,
            float(state.train_loss_history[state.n_estimators - 1]),
            XGTree.all_of(state),
            state.train_loss_history,
            state.validation_loss_history,
            state.feature_importances,
            state.initial_predictions,
        )


@with_parameters
class RereXGboost(TreeClassifier, Booster, PredictsSets):
    """Gradient-boosted trees for two classes or more (Chen and Guestrin, 2016).

    Each tree minimises a second-order model of the summed log loss, plus ``gamma`` per leaf and
    ``reg_lambda / 2 * v**2 + reg_alpha * |v|`` per leaf value. X may hold text, categories, dates
    and gaps. A round costs about ``n_rows * n_features * max_depth / 2`` additions per class.

    What is left as None is chosen from the data by validation, and the model then learns from all
    rows. With both `n_estimators` and `learning_rate` given, there is one plain fit, in which None
    means the value in brackets.

    Parameters
    ----------
    n_estimators : int, optional
        Rounds. Each adds one tree, or one per output.
    learning_rate : float, optional
    max_depth : int, optional [6, or no limit with `max_leaves`]
    max_leaves : int, optional [no limit]
        With it, a tree splits its best leaf first.
    min_samples_leaf : int, optional [1]
    min_child_weight : float, default 0.001
        The least sum of second derivatives in a leaf. Weights count with a mean of 1.
    reg_lambda : float, optional [1]
    reg_alpha, gamma : float, default 0
    max_bins : int, default 255
        Bins per numeric column, from 2 to 255.
    subsample : float or "auto", optional ["auto"]
        The share of the rows that choose each tree's splits. All rows give the leaf values. "auto"
        is 0.7 with more than two classes and otherwise 1, but falls as far as 0.35 where there are
        thousands of informative rows for every leaf, and over ten columns.
    colsample_bytree : float, optional [1]
        The share of the columns that each tree may use.
    loss : "auto" or XGBoostLossFunction, default "auto"
        "auto" is logistic for two classes and softmax for more.
    eval_metric : str or function, optional
        What validation goes by, in place of the loss: "auc", "average_precision" or "error", for
        numbers "mae" or "rmse", or a function of y and the predictions.
    early_stopping_rounds : int, optional
        Stop after this many rounds without a better validation score, and keep the best round.
    validation_fraction : float, optional [0.1]
        The share of the rows to hold out, if `fit` gets no `eval_set`.
    cv : int, splitter or list of folds, optional
        The folds of the inner validation, such as `TimeSeriesSplit()`. Early stopping holds out
        the last.
    monotone_constraints : dict or sequence, optional
        1 or -1 for a column that may only raise or only lower the score.
    interaction_constraints : list of lists of columns, optional
        The columns that may meet on a path through a tree. Those not listed form one more list.
    categorical_features : names, positions or a mask, optional
        Columns to take as categories, besides those with text or a categorical type.
    class_weight : dict or "balanced", optional
    warm_start : bool, default False
        `fit` adds rounds to the fitted model, until it has `n_estimators`.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_estimators_ : int
        The rounds kept.
    learning_rate_, reg_lambda_, subsample_, colsample_bytree_ : float
    max_depth_, max_leaves_, min_samples_leaf_ : int
        The values that were used, whether given or chosen.
    train_loss_history_, validation_loss_history_, validation_metric_history_ : ndarray
        After each round that ran. Those of validation are empty if the model saw all rows.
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

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        groups: Data = None,
        eval_set: Data = None,
        eval_offset: Data = None,
        callback: Watch | None = None,
    ) -> Self:
        """Fit the trees. Only the ratios of the weights matter.

        Parameters
        ----------
        offset : array of shape (n_rows,), or (n_rows, n_classes) for over two classes, optional
            A known part of each raw score. Give it to `predict` too.
        groups : array of shape (n_rows,), optional
            Rows with the same value stay on one side of every inner validation.
        eval_set : (X, y) or (X, y, sample_weight), optional
            The validation rows. `eval_offset` is their offset.
        callback : function, optional
            Is given a `BoostingRound` after each round, and stops the fit by returning True.
        """
        self._fit(
            in_memory(X, y, sample_weight, self.n_jobs),
            offset=offset,
            groups=groups,
            eval_set=eval_set,
            eval_offset=eval_offset,
            callback=callback,
        )
        return self

    def predict(self, X: Data, *, offset: Data = None, n_rounds: int | None = None) -> NDArray[Any]:
        """The likeliest label. With `n_rounds`, from the first so many rounds."""
        state = self._state
        matrix = self._matrix(X, state)
        best = np.empty(matrix.n_rows, np.intp)
        options = state.options(matrix.n_rows, n_rounds, offset)
        state.sweep(matrix, BestClass(best), thread_count(self.n_jobs), False, *options)
        return state.classes.take(best)

    def predict_proba(self, X: Data, *, offset: Data = None, n_rounds: int | None = None) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self._probabilities(X, self._state, offset, n_rounds)

    def decision_function(
        self, X: Data, *, offset: Data = None, n_rounds: int | None = None
    ) -> Floats:
        """Raw scores of shape (n_rows,) for two classes, else (n_rows, n_classes)."""
        return self._raw_scores(X, self._state, n_rounds, offset)

    @property
    def result_(self) -> XGBoostResult:
        """The outcome of the fit, as one record."""
        return XGBoostResult.of(self._state)

    def _probabilities(
        self, X: Data, state: BoosterState, offset: Data = None, n_rounds: int | None = None
    ) -> Floats:
        matrix = self._matrix(X, state)
        shares = np.empty((matrix.n_rows, len(state.classes)))
        options = state.options(matrix.n_rows, n_rounds, offset)
        state.sweep(matrix, Probabilities(shares), thread_count(self.n_jobs), False, *options)
        return shares

    def _read_targets(
        self, rows: Gathered, earlier: BoosterState | None
    ) -> tuple[Floats, Floats | None, NDArray[Any]]:
        labels, weights = check_labels(rows.y, rows.n_rows, rows.weights, self.class_weight)
        if earlier is None:
            return labels.codes.astype(np.float64), weights, labels.classes
        codes = labels.codes_among(earlier.classes, "y", "the fit that warm_start continues")
        return codes.astype(np.float64), weights, earlier.classes

    def _read_eval_targets(self, rows: Gathered, loss: Loss, classes: NDArray[Any]) -> Floats:
        codes = encode_labels(rows.y, rows.n_rows).codes_among(classes, "eval_set", "y")
        return codes.astype(np.float64)

    def _built_in_loss(self, name: Any, targets: Floats, classes: NDArray[Any]) -> Loss:
        loss = log_loss(len(classes))
        if name is not None:
            check_choice(LOSS_NAME, name, ("auto", "log_loss", loss.name))
        return loss


@with_parameters
class RereXGboostRegressor(Regressor, Booster, PredictsIntervals):
    """Gradient-boosted trees for numbers. See `RereXGboost` for all but these parameters.

    y may have a column for each of several targets.

    Parameters
    ----------
    loss : str or XGBoostLossFunction, default "squared_error"
        Or "absolute_error", "huber", "quantile", "poisson", "gamma" or "tweedie".
    quantile : float or list of floats, optional
        What the quantile loss predicts; by default the median. A list gives a column for each, and
        they never cross.
    huber_delta : float, optional
        The error at which the Huber loss turns linear; by default twice the median absolute
        deviation of y.
    power : float, optional
        Under the Tweedie loss, the variance grows as this power of the mean: from 1 (Poisson) to 2
        (gamma), and by default 1.5.

    Examples
    --------
    >>> from pyml.datasets import load_concrete
    >>> X, y = load_concrete(return_X_y=True)
    >>> RereXGboostRegressor().fit(X, y).score(X, y) > 0.97
    True
    """

    _: KW_ONLY
    loss: Any = "squared_error"
    quantile: float | Sequence[float] | None = None
    huber_delta: float | None = None
    power: float | None = None

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        exposure: Data = None,
        groups: Data = None,
        eval_set: Data = None,
        eval_offset: Data = None,
        eval_exposure: Data = None,
        callback: Watch | None = None,
    ) -> Self:
        """Fit the trees. See `RereXGboost.fit` for the other arguments.

        Under the Poisson, gamma and Tweedie losses, a row's mean is its `exposure` times the rate
        that the trees learn. `eval_exposure` is that of `eval_set`.
        """
        source = in_memory(X, y, sample_weight, self.n_jobs)
        self._fit(source, offset, exposure, groups, eval_set, eval_offset, eval_exposure, callback)
        return self

    def predict(
        self, X: Data, *, offset: Data = None, exposure: Data = None, n_rounds: int | None = None
    ) -> Floats:
        """The prediction, with a column for each target or quantile if there are several.

        It is for an offset of 0 and an exposure of 1 unless they are given. With `n_rounds`, it
        comes from the first so many rounds.
        """
        state = self._state
        return LINKS[state.link].inverse(self._raw_scores(X, state, n_rounds, offset, exposure))

    def predict_raw(
        self, X: Data, *, offset: Data = None, exposure: Data = None, n_rounds: int | None = None
    ) -> Floats:
        """The raw scores: logs of the predictions under the Poisson, gamma and Tweedie losses."""
        return self._raw_scores(X, self._state, n_rounds, offset, exposure)

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        exposure: Data = None,
    ) -> float:
        """R², averaged over the targets. Of several quantiles, that nearest the median counts."""
        estimate = self._estimate(X, self._state, offset, exposure)
        return r2_score(y, estimate.predictions, sample_weight=sample_weight)

    @property
    def result_(self) -> XGBoostResult:
        """The outcome of the fit, as one record."""
        return XGBoostResult.of(self._state)

    def _estimate(
        self, X: Data, state: BoosterState, offset: Data = None, exposure: Data = None
    ) -> Estimate:
        matrix = self._matrix(X, state)
        options = state.options(matrix.n_rows, None, offset, exposure)
        scores = state.scores(matrix, thread_count(self.n_jobs), *options)
        return Estimate(matrix.data, state.central(state.predictions(scores)))

    def _amend_tags(self, tags: Tags) -> None:
        super()._amend_tags(tags)
        tags.target_tags.multi_output = True

    def _read_targets(
        self, rows: Gathered, earlier: BoosterState | None
    ) -> tuple[Floats, Floats | None, NDArray[Any]]:
        targets = check_targets(rows.y, rows.n_rows)
        is_column = targets.shape[1:] == (1,)
        return as_vector(targets, "y") if is_column else targets, rows.weights, np.empty(0)

    def _read_eval_targets(self, rows: Gathered, loss: Loss, classes: NDArray[Any]) -> Floats:
        targets = self._read_targets(rows, None)[0]
        n_targets = loss.n_outputs if self._listed_quantiles() is None else 1
        if targets.size != rows.n_rows * n_targets:
            raise ValueError(f"The y of eval_set must have {n_targets} columns, as y has.")
        return targets

    def _built_in_loss(self, name: Any, targets: Floats, classes: NDArray[Any]) -> Loss:
        name = "auto" if name is None else check_choice(LOSS_NAME, name, REGRESSION_LOSSES)
        for parameter, owner in LOSS_PARAMETERS.items():
            if getattr(self, parameter) is not None and name != owner:
                raise ValueError(f"{parameter} has no effect unless loss={owner!r}.")
        n_targets = targets[0].size
        if (quantiles := self._listed_quantiles()) is not None:
            if n_targets > 1:
                raise ValueError("A list of quantiles needs a y of one column.")
            return Pinball(quantiles)
        match name:
            case "absolute_error":
                return AbsoluteError(n_targets)
            case "quantile":
                share = 0.5 if self.quantile is None else _check_quantile(self.quantile)
                return Pinball([share] * n_targets)
            case "huber":
                delta = self.huber_delta
                width = np.nan if delta is None else check_number("huber_delta", delta, above=True)
                return Huber([width] * n_targets)
            case "poisson" | "gamma" | "tweedie":
                power = TWEEDIE_POWERS[name] if self.power is None else self.power
                return Tweedie(check_number("power", power, 1, 2), n_targets)
        return SquaredError(n_targets)

    def _listed_quantiles(self) -> Floats | None:
        if self.quantile is None or np.ndim(self.quantile) == 0:
            return None
        quantiles = np.array([_check_quantile(share) for share in np.asarray(self.quantile)])
        if not 0 < len(np.unique(quantiles)) == len(quantiles):
            raise ValueError(f"quantile must list distinct numbers, not {self.quantile!r}.")
        return quantiles


def _check_quantile(share: Any) -> float:
    return check_number("quantile", share, 1e-9, 1 - 1e-9)
