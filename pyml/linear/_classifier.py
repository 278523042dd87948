"""What logistic regression and the linear SVM share."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Floats, for_many_passes
from pyml._data import (
    Labels,
    check_features,
    check_labels,
    check_weights,
    encode_labels,
    weigh_classes,
)
from pyml._linalg.classes import BestClass
from pyml._moments import column_moments
from pyml._supervised import Classifier
from pyml.linear._model import LinearModel, penalty_value, warn_unless_converged
from pyml.linear._online import Memory
from pyml.linear._problem.class_rows import ClassProblem, Rows
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.losses import ClassLoss
from pyml.linear._problem.objective import Frame, Objective, Solution, Start
from pyml.linear._settings import Settings
from pyml.linear._solvers.classify import solve
from pyml.linear._solvers.iterative import minimize

MAX_PARAMETERS = 2**27


class Outcome(NamedTuple):
    """A solved problem. `extras` are further fitted attributes."""

    solution: Solution
    objective: Objective
    mean_loss: float
    memory: Memory
    extras: dict[str, Any]


class LinearClassifier(Classifier, LinearModel):
    """Two classes share one score, which is positive for the second. More have one score each."""

    _loss: ClassVar[type[ClassLoss]]
    class_weight: Any
    intercept_: Floats
    _memory_: Memory

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef_init: Data = None,
        intercept_init: Data = None,
    ) -> Self:
        """Fit to X of shape (n_rows, n_features) and one label per row.

        Weights are counts. The solver starts from `coef_init` and `intercept_init` if given.
        """
        settings = Settings.of(self)
        matrix, names = check_features(X)
        weights = check_weights(sample_weight, matrix.shape[0])
        labels, weights = check_labels(y, matrix.shape[0], weights, self.class_weight)
        shape = coef_shape(len(labels.classes), matrix.shape[1])
        start = self._check_start(coef_init, intercept_init, shape, "_init")
        with self._computing(names) as threads:
            rows = Rows(for_many_passes(matrix), labels.codes, weights)
            problem = ClassProblem.of(rows, len(labels.classes), self._loss, settings, threads)
            outcome = self._solve(problem, start)
        return self._finish(outcome, labels.classes, names)

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen so far, in any order.

        The first call needs `classes`, unless its rows hold every label. The model keeps up to
        20,000 of the rows. While they all fit, the result is that of one `fit`; afterwards it is
        close to that.
        """
        settings, fitted = Settings.of(self), self.__sklearn_is_fitted__()
        if settings.loss is not None or self.class_weight == "balanced":
            raise ValueError("partial_fit takes neither a custom loss nor class_weight='balanced'.")
        matrix, names = self._check_batch(X)
        known = self._online_classes(y if classes is None and not fitted else classes)
        batch = self._labelled_rows(matrix, y, sample_weight, known)
        shape = coef_shape(len(known), matrix.shape[1])
        with self._computing(names) as threads:
            moments = column_moments(matrix, batch.weights, threads)
            memory = self._memory_ if fitted else Memory(0, moments.mean, moments.variance)
            memory = memory.with_batch(batch, moments)
            assert memory.rows is not None
            frame = Frame.around(memory.mean, memory.variance, settings.fit_intercept)
            problem = ClassProblem.of(memory.rows, len(known), self._loss, settings, threads, frame)
            objective = memory.objective(problem)
            if memory.anchor is None:
                solution = solve(problem, None)
            else:
                solution = minimize(
                    objective, frame.theta(self.coef_.reshape(shape), self.intercept_)
                )
            value = _mean_loss_at(objective, solution)[0]
            memory = memory.thinned(problem, solution.theta)
        return self._finish(Outcome(solution, objective, value, memory, {}), known, names)

    def decision_function(self, X: Data) -> Floats:
        """Scores of shape (n_rows,) for two classes, else (n_rows, n_classes)."""
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Data) -> NDArray[Any]:
        """The label with the top score."""
        matrix, names = self._check_new_features(X)
        best = np.empty(matrix.shape[0], np.intp)
        self._sweep(matrix, names, BestClass(best))
        return self.classes_.take(best)

    def _evaluate(
        self, X: Data, y: Data, sample_weight: Data, coef: Data, intercept: Data
    ) -> tuple[float, Floats]:
        matrix, names, coef, intercept = self._check_point(X, coef, intercept)
        classes = self.classes_ if self.__sklearn_is_fitted__() else self._online_classes(y)
        rows = self._labelled_rows(matrix, y, sample_weight, classes)
        start = self._check_start(coef, intercept, coef_shape(len(classes), matrix.shape[1]), "")
        frame = Frame(np.zeros(matrix.shape[1]), np.ones(matrix.shape[1]))
        with self._computing(names) as threads:
            problem = ClassProblem.of(
                rows, len(classes), self._loss, Settings.of(self), threads, frame
            )
            return problem.objective.with_subgradient(start.theta(frame, 0 * problem.null_score()))

    def _labelled_rows(
        self, matrix: Data, y: Data, sample_weight: Data, classes: NDArray[Any]
    ) -> Rows:
        n_rows = matrix.shape[0]
        labels = Labels(
            classes, encode_labels(y, n_rows).codes_among(classes, "y", "the model's classes_")
        )
        weights = weigh_classes(labels, check_weights(sample_weight, n_rows), self.class_weight)
        return Rows(matrix, labels.codes, check_weights(weights, n_rows))

    def _online_classes(self, labels: Data) -> NDArray[Any]:
        if labels is None and self.__sklearn_is_fitted__():
            return self.classes_
        classes = encode_labels(labels, None).classes
        if self.__sklearn_is_fitted__() and classes.tolist() != self.classes_.tolist():
            raise ValueError(f"classes is {classes.tolist()}, but was {self.classes_.tolist()}.")
        if len(classes) < 2:
            raise ValueError("These rows hold only one class; pass all the labels as classes.")
        return classes

    def _solve(self, problem: Problem, start: Start) -> Outcome:
        objective, frame = problem.objective, problem.objective.frame
        solution = solve(
            problem, None if start.coef is None else start.theta(frame, problem.null_score())
        )
        if problem.is_softmax and objective.settings.is_standard:
            # Only differences between the intercepts matter, so make them sum to zero.
            solution.theta[:, -1] -= frame.intercept(solution.theta).mean()
        value, gradient = _mean_loss_at(objective, solution)
        memory = Memory.of_fit(problem, solution.theta, value, gradient)
        extras = self._inspect(problem, solution.theta, value)
        return Outcome(solution, objective, value, memory, extras)

    def _inspect(self, problem: Problem, theta: Floats, mean_loss: float) -> dict[str, Any]:
        """Further fitted attributes, for which the training rows are needed."""
        return {}

    def _finish(self, outcome: Outcome, classes: NDArray[Any], names: list[str] | None) -> Self:
        solution, objective, mean_loss, memory, extras = outcome
        settings, coef = objective.settings, solution.theta[:, :-1].copy()
        if extras.get("separable_"):
            warnings.warn(
                "Perfect separation: the classes can be told apart without error, so the weights "
                "have no finite optimum and the probabilities are extreme. Set lambda2 above 0.",
                stacklevel=3,
            )
            solution = replace(solution, converged=True) if settings.solver == "auto" else solution
        warn_unless_converged(self, solution, settings)
        self._set_fitted(
            coef.shape[1],
            names,
            classes_=classes,
            coef_=coef,
            intercept_=objective.frame.intercept(solution.theta),
            loss_=mean_loss + penalty_value(settings, coef),
            _memory_=memory,
            **self._solver_report(solution, settings),
            **extras,
        )
        return self


def coef_shape(n_classes: int, n_features: int) -> tuple[int, int]:
    """The shape of `coef_`, unless that would be too large."""
    n_outputs = 1 if n_classes == 2 else n_classes
    if n_outputs * n_features > MAX_PARAMETERS:
        raise ValueError(
            f"{n_classes:,} classes and {n_features:,} features need more than the limit of "
            f"{MAX_PARAMETERS:,} weights."
        )
    return n_outputs, n_features


def _mean_loss_at(objective: Objective, solution: Solution) -> tuple[float, Floats]:
    """The mean loss and its gradient, without another pass if the solver has them."""
    settings, coef = objective.settings, solution.theta[:, :-1]
    if solution.point is None or settings.penalty is not None:
        return objective.mean_loss(solution.theta)
    gradient = solution.point.gradient.copy()
    gradient[:, :-1] -= settings.lambda2 * coef
    return solution.point.value - penalty_value(settings, coef), gradient
