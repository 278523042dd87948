"""Random forests for classification and regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._data import check_choice, check_flag, check_labels, check_targets, check_weights
from pyml._errors import OUT_OF_RANGE
from pyml._source import in_memory
from pyml._state import Choice, Fitted
from pyml._supervised import ClassificationResult, Regressor
from pyml._uncertainty import Estimate, PredictsIntervals, PredictsSets
from pyml.tree._bagging.state import ForestState
from pyml.tree._estimator import TreeClassifier
from pyml.tree._forest_base import NO_ROW_DATA, Forest, Targets
from pyml.tree._model.views import RFTree

SPREAD_LIMIT = 1e140  # of y, whose squares are summed
# Fewer trees leave a row so few out-of-bag votes that those say little about the whole forest's.
FEWEST_CALIBRATED_TREES = 20
FAVOURED_RATIO = (
    3**0.5
)  # of two classes' mean weights; irrational, so no round ratio is on the edge


class SplitCriterion(Choice):
    """The impurity that a classifier's splits lower. Entropy is in bits."""

    GINI = "gini"
    ENTROPY = "entropy"


@dataclass(frozen=True)
class RandomForestResult(ClassificationResult):
    """`loss` is 1 - `oob_score`, and both are NaN without one. A regressor has no classes."""

    trees: list[RFTree]
    feature_importance: Floats
    oob_score: float
    class_weights: dict[Any, float]

    @classmethod
    def of(cls, state: ForestState) -> Self:
        score = np.nan if state.oob_score is None else state.oob_score
        trees, importances = RFTree.all_of(state), state.feature_importances
        return cls(state.classes, 1 - score, trees, importances, score, state.class_weights)


@with_parameters
class RereRandomForest(TreeClassifier, Forest, PredictsSets):
    """A random forest classifier (Breiman, 2001). X may hold text, categories, dates and gaps.

    Parameters
    ----------
    n_estimators : int, default 100
    max_depth : int, optional
    criterion : {"gini", "entropy"} or SplitCriterion, default "gini"
    max_features : "sqrt", "log2", int, float or None, default "sqrt"
        The features tried at a split: a count, a share, or None for all. -1 means "sqrt".
    min_samples_leaf : int, default 1
        A row counts once for each draw, times its weight over that of a typical row.
    bootstrap : bool, default True
        Each tree draws its rows with replacement, all with the same chance. Of those that weigh
        less than a typical row, it keeps a share in proportion to their weight.
    oob_score : bool, optional
        Predict and score each training row with the trees that did not draw it. By default this is
        done whenever there is a bootstrap.
    voting : {"soft", "hard"}, default "soft"
        Average the leaves' class shares, or give each tree one vote.
    calibrated : bool, optional
        Turn the trees' mean shares into probabilities by a curve that is fitted to the out-of-bag
        rows. By default that is done for soft voting by 20 trees or more, unless the weights favour
        a class. False gives the raw shares.
    class_weight : dict or "balanced", optional
    categorical_features : names, positions or a mask, optional
        Columns to take as categories, besides those with text or a categorical type.
    random_state : int or None, default 0
    n_jobs : int, optional
    verbose : bool, default False

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    oob_score_ : float
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        NaN for rows that every tree drew; those are left out of `oob_score_`.
    impurity_decrease_ : ndarray of shape (n_features,)
        The mean over trees of the sum over a column's splits of node share times fall in impurity.
    feature_importances_ : ndarray of shape (n_features,)
        The same, scaled to sum to 1.
    class_weights_, categories_ : dict

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> RereRandomForest().fit(*load_iris(return_X_y=True)).oob_score_ > 0.93
    True
    """

    _: KW_ONLY
    criterion: SplitCriterion | str = "gini"
    voting: str = "soft"
    calibrated: bool | None = None
    class_weight: dict[Any, float] | str | None = None

    oob_decision_function_ = Fitted[Floats](absent=NO_ROW_DATA)
    class_weights_ = Fitted[dict[Any, float]]()

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Only the ratios of the weights matter."""
        self._fit(in_memory(X, y, sample_weight, self.n_jobs))
        return self

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest label."""
        state = self._state
        return state.best_labels(self._matrix(X, state), thread_count(self.n_jobs))

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`.

        Without calibration it is the mean share in the leaves, or the share of the hard votes.
        """
        return self._probabilities(X, self._state)

    @property
    def result_(self) -> RandomForestResult:
        """The outcome of the fit, as one record."""
        return RandomForestResult.of(self._state)

    def _read_targets(self, y: Data, n_rows: int, sample_weight: Data) -> Targets:
        given = check_weights(sample_weight, n_rows)
        (classes, codes), weights = check_labels(y, n_rows, given, self.class_weight)
        factors = np.ones(len(classes))
        if weights is not None and self.class_weight is not None:
            factors = np.bincount(codes, weights) / np.bincount(
                codes, (weights > 0) * (1 if given is None else given)
            )
        by_class = dict(zip(classes.tolist(), factors.tolist(), strict=True))
        return Targets(codes.astype(np.float64), weights, classes, by_class)

    def _probabilities(self, X: Data, state: ForestState) -> Floats:
        return state.outputs(self._matrix(X, state), thread_count(self.n_jobs))

    def _class_rules(
        self, targets: Targets, n_trees: int, has_oob: bool
    ) -> tuple[bool, bool, bool | None]:
        criterion = check_choice("criterion", self.criterion, list(SplitCriterion))
        is_hard = check_choice("voting", self.voting, ("soft", "hard")) == "hard"
        if self.calibrated is None:
            is_suited = not is_hard and n_trees >= FEWEST_CALIBRATED_TREES
            is_calibrated = None if is_suited and not _favours_a_class(targets) else False
        elif (is_calibrated := check_flag("calibrated", self.calibrated)) and not has_oob:
            raise ValueError("calibrated=True needs out-of-bag rows: bootstrap and oob_score.")
        return criterion == SplitCriterion.ENTROPY, is_hard, is_calibrated


@with_parameters
class RereRandomForestRegressor(Regressor, Forest, PredictsIntervals):
    """A random forest for one or several numeric targets, whose splits lower the variance.

    The parameters are those of `RereRandomForest` that do not concern classes, and every feature is
    tried by default. `oob_prediction_` holds the out-of-bag predictions and `oob_score_` their R².
    Several targets share their trees, and count alike whatever their units.

    Examples
    --------
    >>> from pyml.datasets import load_concrete
    >>> RereRandomForestRegressor().fit(*load_concrete(return_X_y=True)).oob_score_ > 0.91
    True
    """

    _: KW_ONLY
    max_features: str | float | None = 1.0
    criterion: str = "squared_error"

    oob_prediction_ = Fitted[Floats](absent=NO_ROW_DATA)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Only the ratios of the weights matter."""
        self._fit(in_memory(X, y, sample_weight, self.n_jobs))
        return self

    def predict(self, X: Data) -> Floats:
        """The mean of the trees' predictions: shape (n_rows,), or (n_rows, n_targets)."""
        state = self._state
        scores = state.scores(self._matrix(X, state), thread_count(self.n_jobs))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def result_(self) -> RandomForestResult:
        """The outcome of the fit, as one record."""
        return RandomForestResult.of(self._state)

    def _amend_tags(self, tags: Tags) -> None:
        super()._amend_tags(tags)
        tags.target_tags.multi_output = True

    def _read_targets(self, y: Data, n_rows: int, sample_weight: Data) -> Targets:
        targets = check_targets(y, n_rows)
        spreads = np.ptp(targets, axis=0)
        if not np.all((spreads == 0) | (spreads >= SPREAD_LIMIT**-1) & (spreads < SPREAD_LIMIT)):
            raise ValueError(f"y {OUT_OF_RANGE}.")
        return Targets(targets, check_weights(sample_weight, n_rows), np.empty(0), {})

    def _estimate(self, X: Data, state: ForestState) -> Estimate:
        return state.estimate(self._matrix(X, state), thread_count(self.n_jobs))

    def _class_rules(
        self, targets: Targets, n_trees: int, has_oob: bool
    ) -> tuple[bool, bool, bool | None]:
        check_choice("criterion", self.criterion, ("squared_error",))
        return False, False, False


def _favours_a_class(targets: Targets) -> bool:
    """Such weights ask for tilted decisions, which a calibration would drive to the extreme."""
    if targets.weights is None:
        return False
    codes = targets.values.astype(np.intp)
    means = np.bincount(codes, targets.weights) / np.bincount(codes, targets.weights > 0)
    return bool(means.max() > FAVOURED_RATIO * means.min())
