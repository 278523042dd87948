"""Voting and stacking over any classifiers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._base import with_parameters
from pyml._core.arrays import Codes, Data, Floats
from pyml._data import Columns, RawTable, check_labels
from pyml._scoring import log_loss
from pyml._state import Fitted, Snapshot
from pyml._supervised import ClassificationResult, Classifier
from pyml._uncertainty import LabelSets, PredictsSets
from pyml.ensemble._blending import likeliest_mixture, likeliest_stack
from pyml.ensemble._ensemble import Ensemble, Shape, Unseen, default_ridge
from pyml.ensemble._members import Training
from pyml.ensemble._state import ClassifierState, EnsembleStrategy
from pyml.linear import RereLogisticRegression
from pyml.tree import RereRandomForest, RereXGboost


@dataclass(frozen=True)
class EnsembleResult(ClassificationResult):
    """`loss` is the ensemble's log loss on the held-out predictions of its members."""

    strategy: EnsembleStrategy
    classifier_weights: Floats
    classifier_accuracies: dict[str, float]
    trained: bool = True


@with_parameters
class EnsembleClassifier(Classifier, Ensemble, PredictsSets):
    """Several classifiers, combined by votes, by weighted probabilities or by stacking.

    At its defaults it is pyml's most accurate classifier, and takes raw tables.

    Parameters
    ----------
    strategy : {"voting", "weighted_voting", "stacking"} or EnsembleStrategy
        "voting" counts the members' labels, and gives vote shares as probabilities.
        "weighted_voting", the default, averages their probabilities. "stacking" trains a logistic
        model on their held-out log probabilities.
    random_state : int or None, default 0
        Seeds the folds and the default members.
    estimators : list of classifiers or of (name, classifier), or a dict, optional
        By default "forest", "logistic" and "boosting".
    weights : array of shape (n_members,), "auto" or "equal", optional
        "auto" minimises the held-out loss, and is the default for weighted voting.
    cv : int or splitter, optional
        If given, every member is judged on these folds. By default a member's own out-of-bag or
        validation predictions serve, and one that has none is fitted on five folds.
    member_parameters : dict, optional
        Such as ``{"boosting__max_depth": 4, "forest": "drop"}``. `set_params` and a grid search
        take these keys directly, and keep them here.
    categorical_features : names, positions or a mask, optional
        Is passed to each member that has this parameter.
    n_jobs : int, optional
        Threads for the default members, which are fitted one after another.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimators_ : dict
        The fitted members by name.
    weights_ : ndarray of shape (n_members,)
        They sum to 1. Under stacking they are the logistic model's coefficients instead.
    member_accuracies_ : dict
        Each member's held-out accuracy; NaN if no class has two rows.

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> model = EnsembleClassifier("stacking").fit(*load_iris(return_X_y=True))
    >>> list(model.member_accuracies_)
    ['forest', 'logistic', 'boosting']
    """

    _state = Snapshot(ClassifierState)
    classes_ = Fitted[NDArray[Any]]()

    _kind = "classifier"

    @property
    def member_accuracies_(self) -> dict[str, float]:
        return self.result_.classifier_accuracies

    @property
    def result_(self) -> EnsembleResult:
        """The outcome of the fit, as one record."""
        state = self._state
        accuracies = dict(zip(state.estimators, state.member_scores.tolist(), strict=True))
        return EnsembleResult(state.classes, state.loss, state.strategy, state.weights, accuracies)

    def predict_proba(self, X: Data) -> Floats:
        """The probability, or the share of the votes, of each class in `classes_`."""
        return self._probabilities(X, self._state)

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest label. A tie goes to the first in `classes_`."""
        state = self._state
        best: NDArray[np.intp] = self._probabilities(X, state).argmax(axis=1)
        return state.classes.take(best)

    def explain(self, X: Data) -> Floats:
        """How far each column moves each probability, from the `explain` of every member.

        The shape is (n_rows, n_classes, n_features + 1). The last entry is the expected output, so
        the entries sum to `predict_proba`.
        """
        state = self._state
        return state.explain(self._matched(X, state))

    def _probabilities(self, X: Data, state: ClassifierState) -> Floats:
        return state.predict(self._matched(X, state))

    def _default_members(self, shape: Shape) -> dict[str, Any]:
        return {
            "forest": RereRandomForest(),
            "logistic": RereLogisticRegression(**default_ridge(shape)),
            "boosting": RereXGboost(),
        }

    def _read_targets(
        self, y: Data, n_rows: int, weights: Floats | None
    ) -> tuple[NDArray[Any], NDArray[Any], Codes]:
        classes, codes = check_labels(y, n_rows, weights, None)[0]
        return classes[codes], classes, codes

    def _start(self, table: RawTable, data: Training, fitted: dict[str, Any]) -> ClassifierState:
        assert data.classes is not None
        return ClassifierState(
            Columns(table.shape[1], table.names),
            estimators=fitted,
            strategy=self._strategy(),
            weights=np.full(len(fitted), 1 / len(fitted)),
            member_scores=np.full(len(fitted), np.nan),
            classes=data.classes,
        )

    def _learn(
        self, state: ClassifierState, data: Training, unseen: Unseen, weights: Floats | None
    ) -> ClassifierState:
        _, outputs, codes, row_weights = unseen
        biases = None
        if state.strategy == EnsembleStrategy.STACKING:
            weights, biases = likeliest_stack(outputs, codes, row_weights)
        elif weights is None:
            weights = likeliest_mixture(outputs, codes, row_weights)
        state = replace(state, weights=weights, biases=biases)
        probabilities = state.combine(outputs)
        return replace(
            state,
            member_scores=np.average(outputs.argmax(axis=2) == codes, 1, row_weights),
            loss=log_loss(codes, probabilities, row_weights),
            label_sets=LabelSets.fit(probabilities, codes.astype(np.intp), row_weights),
        )
