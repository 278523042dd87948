"""Logistic regression for two classes or more."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._linalg.classes import Probabilities
from pyml._loss import Loss, log_loss
from pyml._state import Fitted
from pyml._supervised import ClassificationResult
from pyml._uncertainty import PredictsSets
from pyml.linear._classifier import LinearClassifier
from pyml.linear._inference.held_out import held_out_label_sets
from pyml.linear._inference.likelihood import LogisticInference, is_cheap, separation
from pyml.linear._inference.summary import Refusal, Summary
from pyml.linear._online import Memory
from pyml.linear._penalties.choice import Outcome, has_separation
from pyml.linear._penalties.default_ridge import choose_ridge
from pyml.linear._problem import RowProblem
from pyml.linear._settings import Settings
from pyml.linear._state import ClassifierState


@dataclass(frozen=True)
class LogisticRegressionResult(ClassificationResult):
    """`weights` is `coef_` flattened row by row, and `bias` is `intercept_`."""

    weights: Floats
    bias: Floats


@with_parameters
class RereLogisticRegression(LinearClassifier, PredictsSets):
    """Logistic regression: a sigmoid for two classes, a softmax for more.

    Minimises ``mean log loss + lambda1 * |W|_1 + lambda2 / 2 * |W|^2``. The intercept is never
    penalised, and X needs no scaling. On tall data a fit takes about ten passes over X.

    Parameters
    ----------
    lambda1, lambda2 : float or "auto", optional
        With no penalty given there is none, unless some class is separable. The weights would then
        grow without limit, so the fit takes a ridge. An explicit 0 stays 0.
    cv, one_standard_error, penalty_factors, positive, regularization, fit_intercept, penalty
        As in `RereLinearRegression`.
    categorical_features, learning_rate, max_iter, warm_start, n_jobs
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
        As in `RereLinearRegression`, with the class indicators in the place of y.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    separable_ : bool
        Whether the fit, having no penalty from the user, found that it had no finite optimum.
    penalty_factors_ : ndarray of shape (n_terms,) or None
        Each column's factor on `lambda2_`. A ridge that the fit chose has them if the columns
        differ in size.
    term_names_, reference_levels_
        As in `RereLinearRegression`.
    lambda1_, lambda2_, path_, loss_, n_iter_, converged_, regularization_, history_
        As in `RereLinearRegression`.

    Examples
    --------
    >>> from pyml.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = RereLogisticRegression().fit(X, y)
    >>> model.separable_, round(model.score(X, y), 2)
    (True, 0.98)
    """

    lambda1: float | str | None = None
    lambda2: float | str | None = None

    separable_ = Fitted[bool]()

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self._probabilities(X, self._state)

    @property
    def result_(self) -> LogisticRegressionResult:
        """The outcome of the fit, as one record."""
        state = self._state
        return LogisticRegressionResult(
            state.classes, state.loss, state.coef.ravel(), state.intercepts
        )

    def summary(
        self,
        confidence: float = 0.95,
        *,
        weights: str = "relative",
        X: Data = None,
        y: Data = None,
        sample_weight: Data = None,
    ) -> Summary:
        """Standard errors, z and p values and confidence intervals of an unpenalised fit.

        With more than two classes, the terms are log odds against the first class.

        Parameters
        ----------
        confidence : float, default 0.95
        weights : {"relative", "counts"}, default "relative"
            As in `RereLinearRegression.summary`.
        X, y, sample_weight : optional
            The training rows. They must be passed again after `partial_fit`, or where their
            Hessian would have cost more than the fit.
        """
        state = self._state
        state.require_plain(state.inference)
        inference = state.inference
        if X is not None:
            block, _ = self._check_rows(X, y, sample_weight, state)
            rows, loss = self._labelled(block, state.classes), self._loss(len(state.classes))
            with self._computing(state.terms.names) as threads:
                problem = RowProblem.of_rows(rows, loss, state.has_intercept, threads)
                theta = problem.theta(state.coef, state.intercepts)
                inference = LogisticInference.of(problem, theta, self.class_weight is not None)
        elif y is not None or sample_weight is not None:
            raise ValueError("summary() takes y and sample_weight only together with X.")
        if inference is None:
            raise ValueError("This fit kept no Hessian; pass its rows as summary(X=X, y=y).")
        if isinstance(inference, Refusal):
            raise inference.error(state.terms.names)
        names, terms = state.estimate_names(), state.estimates()
        if len(terms) > 1:
            names = [f"{label}: {name}" for label in state.classes[1:].tolist() for name in names]
            terms = terms[1:] - terms[0]
        return inference.summary(names, terms, confidence, weights)

    def _probabilities(self, X: Data, state: ClassifierState) -> Floats:
        matrix = state.terms.encode(X, type(self).__name__)
        probabilities = np.empty((matrix.shape[0], len(state.classes)))
        self._sweep(matrix, state, Probabilities(probabilities))
        return probabilities

    def _loss(self, n_classes: int) -> Loss:
        return log_loss(n_classes)

    def _carry_penalty(
        self, problem: RowProblem, settings: Settings, earlier: ClassifierState, memory: Memory
    ) -> tuple[Settings, bool]:
        # Rows that overlap go on doing so, except in a column that was constant in all of them.
        assert memory.anchor is not None
        assert earlier.memory is not None
        has_new_column = (problem.spread > 0)[memory.anchor.stiffness[:-1] == 0].any()
        is_at_risk = not settings.is_penalized and (earlier.separable or has_new_column)
        is_separable = bool(is_at_risk and has_separation(problem))
        if settings.is_penalty_given or not is_separable:
            return settings, is_separable
        if earlier.separable and earlier.lambda2:
            lambda2, factors = earlier.lambda2, earlier.penalty_factors
            weight = earlier.memory.total_weight
        else:
            lambda2, factors = choose_ridge(problem)
            weight = problem.columns.total_weight
        # The ridge stands for a prior, which counts for less as rows arrive.
        lambda2 *= weight / memory.total_weight
        return settings._replace(lambda2=lambda2, penalty_factors=factors), True

    def _inspect(self, problem: RowProblem, outcome: Outcome) -> dict[str, Any]:
        solution, settings, is_separable = outcome
        fields: dict[str, Any] = {}
        if is_separable:
            fields["inference"] = separation(problem)
        elif settings.is_plain and is_cheap(problem):
            has_class_weights = self.class_weight is not None
            fields["inference"] = LogisticInference.of(problem, solution.theta, has_class_weights)
        return fields | {"label_sets": held_out_label_sets(problem, solution.theta)}
