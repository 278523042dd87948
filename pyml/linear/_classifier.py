"""What logistic regression and the linear SVM share."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import Labels, check_weights, encode_labels, weigh_classes
from pyml._linalg.classes import BestClass
from pyml._loss import Loss
from pyml._source import Block, ColumnSummary, Source, in_memory
from pyml._state import Fitted, Snapshot
from pyml._supervised import Classifier
from pyml._terms import Terms, fit_on_terms
from pyml.linear._custom_loss import CustomLossModel, objective_at
from pyml.linear._labels import encode_blocks
from pyml.linear._model import USERS_CALL
from pyml.linear._online import Memory
from pyml.linear._penalties.choice import Outcome, search_strengths, solve_with_penalty
from pyml.linear._problem import RowProblem, Rows
from pyml.linear._settings import Settings, has_fixed_strengths
from pyml.linear._solvers import Start
from pyml.linear._state import ClassifierState

MAX_PARAMETERS = 2**27  # 1 GB, of which a solver keeps some dozens


@with_parameters
class ClassifierParameters:
    """The keyword parameters that linear classifiers add."""

    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None
    tol: float | None = 1e-6


class LinearClassifier(ClassifierParameters, Classifier, CustomLossModel):
    """Two classes share one score, which is positive for the second. More have one score each."""

    _state = Snapshot(ClassifierState)

    classes_ = Fitted[NDArray[Any]]()

    @available_if(has_fixed_strengths)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen so far, in any order.

        The first call needs `classes`, unless its rows hold every label. The model keeps up to
        20,000 of the rows. While they all fit, the result is that of one `fit`; afterwards it is
        close to that.
        """
        settings, earlier = Settings.of(self), self._state if self.__sklearn_is_fitted__() else None
        if settings.custom_loss is not None or self.class_weight == "balanced":
            raise ValueError("partial_fit takes neither a custom loss nor class_weight='balanced'.")
        known = _online_classes(y if classes is None and earlier is None else classes, earlier)
        learn = partial(self._learn_batch, settings, known)
        state = self._fit_batch(
            in_memory(X, y, sample_weight, self.n_jobs), settings, earlier, learn
        )
        self._adopt(state, settings.options, USERS_CALL - 1, is_batch=True)
        return self

    def decision_function(self, X: Data) -> Floats:
        """Scores of shape (n_rows,) for two classes, else (n_rows, n_classes)."""
        scores = self._scores(X, self._state)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Data) -> NDArray[Any]:
        """The label with the top score."""
        state = self._state
        matrix = state.terms.encode(X, type(self).__name__)
        best = np.empty(matrix.shape[0], np.intp)
        self._sweep(matrix, state, BestClass(best))
        return state.classes.take(best)

    @abstractmethod
    def _loss(self, n_classes: int) -> Loss: ...

    def _fit(
        self,
        source: Source,
        coef_init: Data = None,
        intercept_init: Data = None,
        groups: Data = None,
    ) -> None:
        settings = Settings.of(self).with_groups(source.in_row_order(groups, "groups"))
        learn = partial(self._learn, settings, coef_init, intercept_init)
        state = fit_on_terms(source, learn, self._request(settings, may_separate=True))
        self._adopt(state, settings.options, USERS_CALL)

    def _learn(
        self,
        settings: Settings,
        coef_init: Data,
        intercept_init: Data,
        source: Source,
        terms: Terms,
    ) -> ClassifierState:
        with self._computing(terms.names) as threads:
            classes, blocks = encode_blocks(source.blocks, self.class_weight)
            n_outputs, _ = coef_shape(len(classes), terms.n_columns)
            start = self._start(coef_init, intercept_init, n_outputs, terms)
            loss = settings.loss(self._loss(len(classes)))
            problem = RowProblem.of(blocks, loss, settings.fit_intercept, threads)
            settings = settings.for_terms(terms).for_columns(problem.spread)
            settings, start = search_strengths(blocks, loss, settings, start, threads)
            outcome = solve_with_penalty(problem, settings, start)
            solution, settings, is_separable = outcome
            return ClassifierState.of(
                terms,
                problem.columns.mean,
                solution,
                settings,
                classes=classes,
                separable=is_separable,
                memory=Memory.of_fit(problem, solution, settings) if loss.is_compiled else None,
                **self._inspect(problem, outcome),
            )

    def _learn_batch(
        self,
        settings: Settings,
        known: NDArray[Any],
        block: Block,
        terms: Terms,
        earlier: ClassifierState | None,
    ) -> ClassifierState:
        coef_shape(len(known), terms.n_columns)
        settings = settings.for_terms(terms)
        memory = Memory(0.0, np.ones(len(known), bool)) if earlier is None else earlier.memory
        if memory is None:
            raise ValueError(
                "partial_fit cannot go on from a model that was saved without include_data=True, "
                "or fitted with a custom loss."
            )
        with self._computing(terms.names) as threads:
            ColumnSummary.of(block)  # so that an error counts rows from the start of the batch
            memory = memory.with_batch(self._labelled(block, known))
            rows, loss = memory.training_rows(), self._loss(len(known))
            problem = RowProblem.of_rows(rows, loss, settings.fit_intercept, threads)
            settings = settings.for_columns(problem.spread)
            if earlier is None or memory.anchor is None:
                solution, settings, is_separable = solve_with_penalty(problem, settings, Start())
            else:
                if settings.standardizes and earlier.penalty_factors is not None:
                    settings = settings._replace(penalty_factors=earlier.penalty_factors)
                settings, is_separable = self._carry_penalty(problem, settings, earlier, memory)
                solution = memory.solve(problem, settings, Start(earlier.coef, earlier.intercepts))
            memory = memory.thinned(problem, solution)
        own = {"classes": known, "separable": is_separable, "memory": memory}
        return ClassifierState.of(terms, problem.columns.mean, solution, settings, **own)

    def _carry_penalty(
        self, problem: RowProblem, settings: Settings, earlier: ClassifierState, memory: Memory
    ) -> tuple[Settings, bool]:
        """The settings for a stream that has dropped rows, and whether it is separable."""
        return settings, False

    def _inspect(self, problem: RowProblem, outcome: Outcome) -> dict[str, Any]:
        """Further fields of the state, for which the rows are needed."""
        return {}

    def _evaluate(
        self, block: Block, terms: Terms, coef: Data, intercept: Data
    ) -> tuple[float, Floats]:
        is_fitted = self.__sklearn_is_fitted__()
        classes = self._state.classes if is_fitted else _online_classes(block.y, None)
        settings, rows = self._current_settings(), self._labelled(block, classes)
        start = self._check_start(coef, intercept, coef_shape(len(classes), terms.n_columns), "")
        with self._computing(terms.names) as threads:
            loss = settings.loss(self._loss(len(classes)))
            problem = RowProblem.of_rows(rows, loss, settings.fit_intercept, threads)
            return objective_at(problem, settings, start)

    def _labelled(self, block: Block, classes: NDArray[Any]) -> Rows:
        n_rows = block.X.shape[0]
        codes = encode_labels(block.y, n_rows).codes_among(classes, "y", "the model's classes_")
        weights = weigh_classes(Labels(classes, codes), block.weights, self.class_weight)
        return Rows(block.X, codes, check_weights(weights, n_rows))


def coef_shape(n_classes: int, n_features: int) -> tuple[int, int]:
    """The shape of `coef_`, unless that would be too large."""
    n_outputs = 1 if n_classes == 2 else n_classes
    if n_outputs * n_features > MAX_PARAMETERS:
        raise ValueError(
            f"{n_classes:,} classes and {n_features:,} features need more than the limit of "
            f"{MAX_PARAMETERS:,} weights."
        )
    return n_outputs, n_features


def _online_classes(labels: Data, earlier: ClassifierState | None) -> NDArray[Any]:
    if labels is None and earlier is not None:
        return earlier.classes
    classes = encode_labels(labels, None).classes
    if earlier is not None and classes.tolist() != earlier.classes.tolist():
        raise ValueError(f"classes is {classes.tolist()}, but was {earlier.classes.tolist()}.")
    if len(classes) < 2:
        raise ValueError("These rows hold only one class; pass all the labels as classes.")
    return classes
