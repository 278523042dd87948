"""Voting and stacking over any classifiers."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags, get_tags

from pyml._base import with_parameters
from pyml._core.arrays import Codes, Data, Floats
from pyml._data import (
    Columns,
    check_choice,
    check_labels,
    check_weights,
    encode_labels,
    open_table,
    relative_weights,
)
from pyml._folds import fit_copy, indexable, make_folds, take_rows
from pyml._scoring import class_probabilities, log_loss
from pyml._source import computed
from pyml._state import Fitted, Snapshot
from pyml._supervised import ClassificationResult, Classifier
from pyml.ensemble._blending import Stacker, best_weights, mix
from pyml.ensemble._state import EnsembleState, EnsembleStrategy
from pyml.linear import RereLogisticRegression
from pyml.preprocessing import TableEncoder
from pyml.tree import RereRandomForest, RereXGboost


@dataclass(frozen=True)
class EnsembleResult(ClassificationResult):
    """`loss` is the ensemble's log loss on the out-of-fold predictions of its members."""

    strategy: EnsembleStrategy
    classifier_weights: Floats
    classifier_accuracies: dict[str, float]
    trained: bool = True


class _Training(NamedTuple):
    X: Any
    y: NDArray[Any]
    classes: NDArray[Any]
    codes: Codes
    weights: Floats | None
    columns: Columns


class _OutOfFold(NamedTuple):
    outputs: Floats
    codes: Codes
    weights: Floats


@with_parameters
class EnsembleClassifier(Classifier):
    """Several classifiers, combined by votes, by weighted probabilities or by stacking.

    Parameters
    ----------
    strategy : {"voting", "weighted_voting", "stacking"} or EnsembleStrategy
        "voting" counts the members' labels, and gives vote shares as probabilities.
        "weighted_voting", the default, averages their probabilities. "stacking" trains a logistic
        model on their out-of-fold probabilities.
    random_state : int or None, default 0
        Seeds the folds and the default members.
    estimators : list of classifiers or of (name, classifier), or a dict, optional
        By default a random forest, logistic regression behind a `TableEncoder`, and boosting. Each
        is fitted once per fold and once on all rows.
    weights : array of shape (n_members,) or "auto", optional
        For both kinds of voting; equal by default. "auto" minimises the out-of-fold log loss.
    cv : int or splitter, default 5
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
        Each member's cross-validated accuracy; NaN if no class has two rows.

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> model = EnsembleClassifier("stacking").fit(*load_iris(return_X_y=True))
    >>> list(model.member_accuracies_)
    ['forest', 'logistic', 'boosting']
    """

    strategy: EnsembleStrategy | str = "weighted_voting"
    random_state: int | np.random.RandomState | None = 0
    _: KW_ONLY
    estimators: Any = None
    weights: Any = None
    cv: Any = 5
    n_jobs: int | None = None

    _state = Snapshot(EnsembleState)
    classes_ = Fitted[NDArray[Any]]()
    estimators_ = Fitted[dict[str, Any]]()
    weights_ = Fitted[Floats]()
    member_accuracies_ = Fitted[dict[str, float]]()
    loss_ = Fitted[float]()
    strategy_ = Fitted[EnsembleStrategy]()

    def _amend_tags(self, tags: Tags) -> None:
        if self.estimators is None:
            tags.input_tags.allow_nan = True
            return
        inputs = [get_tags(member).input_tags for member in self._members().values()]
        tags.input_tags.allow_nan = all(tag.allow_nan for tag in inputs)
        tags.input_tags.sparse = all(tag.sparse for tag in inputs)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """The weights reach every member. Only their ratios matter."""
        strategy = EnsembleStrategy(check_choice("strategy", self.strategy, list(EnsembleStrategy)))
        members, data = self._members(), _read(X, y, sample_weight)
        weights = _check_member_weights(self.weights, len(members), strategy)
        must_learn = weights is None or strategy == EnsembleStrategy.STACKING
        fitted = {
            name: fit_copy(member, data.X, data.y, data.weights, None)
            for name, member in members.items()
        }
        can_fold = (
            np.bincount(data.codes, None if data.weights is None else data.weights > 0).max() > 1
        )
        held = self._out_of_fold(data, self.cv, strategy) if must_learn or can_fold else None

        stacker, loss, accuracies = None, np.nan, [np.nan] * len(members)
        if held is not None:
            with self._computing(None):
                if strategy == EnsembleStrategy.STACKING:
                    stacker = Stacker.fit(*held)
                    weights = stacker.coef
                elif weights is None:
                    weights = best_weights(*held)
            assert weights is not None
            loss = log_loss(held.codes, _combine(held.outputs, weights, stacker), held.weights)
            accuracies = np.average(
                held.outputs.argmax(axis=2) == held.codes, 1, held.weights
            ).tolist()
        assert weights is not None
        self._state = EnsembleState(
            data.columns,
            data.classes,
            fitted,
            weights,
            dict(zip(members, accuracies, strict=True)),
            loss,
            strategy,
            stacker,
        )
        return self

    def optimize_weights(self, X: Data, y: Data, k: Any = 5, sample_weight: Data = None) -> Self:
        """Set `weights` to those with the least log loss on k-fold predictions.

        A fitted voting ensemble uses them at once.
        """
        strategy = EnsembleStrategy(check_choice("strategy", self.strategy, list(EnsembleStrategy)))
        _check_member_weights("auto", 0, strategy)
        held = self._out_of_fold(_read(X, y, sample_weight), k, strategy)
        with self._computing(None):
            weights = best_weights(*held)
        self.weights = weights
        state = self._state if self.__sklearn_is_fitted__() else None
        if state and state.strategy == strategy and len(state.weights) == len(weights):
            loss = log_loss(held.codes, mix(weights, held.outputs), held.weights)
            self._state = replace(state, weights=weights, loss=loss)
        return self

    def predict_proba(self, X: Data) -> Floats:
        """The probability, or the share of the votes, of each class in `classes_`."""
        return self._probabilities(X, self._state)

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest label. A tie goes to the first in `classes_`."""
        state = self._state
        best: NDArray[np.intp] = self._probabilities(X, state).argmax(axis=1)
        return state.classes.take(best)

    @property
    def result_(self) -> EnsembleResult:
        """The outcome of the fit, as one record."""
        state = self._state
        return EnsembleResult(
            state.classes, state.loss, state.strategy, state.weights, state.member_accuracies
        )

    def _probabilities(self, X: Data, state: EnsembleState) -> Floats:
        X = indexable(state.columns.match(X, type(self).__name__))
        members = state.estimators.values()
        outputs = [_output(member, X, state.classes, state.strategy) for member in members]
        return _combine(np.array(outputs), state.weights, state.stacker)

    def _members(self) -> dict[str, Any]:
        if self.estimators is None:
            shared: dict[str, Any] = {"random_state": self.random_state, "n_jobs": self.n_jobs}
            logistic = RereLogisticRegression(0, 1e-3, n_jobs=self.n_jobs)
            return {
                "forest": RereRandomForest(oob_score=False, **shared),
                "logistic": make_pipeline(TableEncoder(rescale=True), logistic),
                "boosting": RereXGboost(**shared),
            }
        given = self.estimators.items() if isinstance(self.estimators, Mapping) else self.estimators
        pairs = [
            item if isinstance(item, tuple) else (f"{type(item).__name__}-{i}", item)
            for i, item in enumerate(given)
        ]
        if (
            not pairs
            or len(dict(pairs)) < len(pairs)
            or not all(is_classifier(member) for _, member in pairs)
        ):
            raise ValueError("estimators must hold one classifier or more, with distinct names.")
        return dict(pairs)

    def _out_of_fold(self, data: _Training, cv: Any, strategy: EnsembleStrategy) -> _OutOfFold:
        folds = make_folds(cv, data.X, data.y, data.codes, data.weights, None, self.random_state)
        members, parts = self._members().values(), []
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        for train, test in folds:
            present = np.bincount(data.codes[train], weights[train], len(data.classes)) > 0
            if present.sum() == 1:  # no member could be fitted, and none could say otherwise
                parts.append(
                    np.broadcast_to(1.0 * present, (len(members), len(test), len(present)))
                )
                continue
            models = [fit_copy(member, data.X, data.y, data.weights, train) for member in members]
            X_test = take_rows(data.X, test)
            parts.append(
                np.array([_output(model, X_test, data.classes, strategy) for model in models])
            )
        rows = np.concatenate([test for _, test in folds])
        return _OutOfFold(np.concatenate(parts, axis=1), data.codes[rows], weights[rows])


def _read(X: Data, y: Data, sample_weight: Data) -> _Training:
    X, y, sample_weight = computed(X, y=y, sample_weight=sample_weight)
    table = open_table(X)
    n_rows, n_columns = table.shape
    weights = relative_weights(check_weights(sample_weight, n_rows))  # a member may count them
    (classes, codes), weights = check_labels(y, n_rows, weights, None)
    columns = Columns(n_columns, table.names)
    return _Training(indexable(table), classes[codes], classes, codes, weights, columns)


def _output(model: Any, X: Any, classes: NDArray[Any], strategy: EnsembleStrategy) -> Floats:
    """A member's probabilities; or its vote, under voting or if it has none."""
    if (
        strategy != EnsembleStrategy.VOTING
        and (shares := class_probabilities(model, X, classes)) is not None
    ):
        return shares
    codes = encode_labels(model.predict(X), None).codes_among(classes, "A member's prediction", "y")
    return np.asarray(codes[:, None] == np.arange(len(classes)), np.float64)


def _combine(outputs: Floats, weights: Floats, stacker: Stacker | None) -> Floats:
    return mix(weights, outputs) if stacker is None else stacker.predict_proba(outputs)


def _check_member_weights(
    weights: Any, n_members: int, strategy: EnsembleStrategy
) -> Floats | None:
    """The weights scaled to sum to 1, or None if they are to be learned."""
    if weights is None:
        return np.full(n_members, 1 / n_members)
    if strategy == EnsembleStrategy.STACKING:
        raise ValueError("Stacking learns its own coefficients, so it takes no weights.")
    if isinstance(weights, str):
        check_choice("weights (unless numbers)", weights, ("auto",))
        return None
    values = np.asarray(weights, np.float64)
    if values.shape != (n_members,) or not (values.min() >= 0 and 0 < values.sum() < np.inf):
        raise ValueError(f"weights must be {n_members} numbers, none negative and not all zero.")
    return np.asarray(values / values.sum())
