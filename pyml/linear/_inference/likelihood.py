"""Inference for unpenalised logistic regression: separation, and the observed information."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._errors import ColumnError
from pyml._linalg.blas import pivoted_cholesky
from pyml._linalg.classes import BestClass
from pyml._moments.triangle import solve_upper
from pyml.linear._inference.sample_size import SampleSize
from pyml.linear._inference.summary import Summary
from pyml.linear._problem.class_rows import ClassProblem
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.hessian import hessian
from pyml.linear._problem.objective import Frame

MAX_TERMS = 10_000
MAX_KEPT_TERMS, ALWAYS_KEPT_TERMS, KEPT_COST = 1024, 256, 4e9
SLICE_ROWS, SLICE_SCORES = 2**12, 2**18


def is_separable(problem: Problem, theta: Floats, mean_loss: float) -> bool:
    """Whether theta puts every row that counts in its class, which proves separation."""
    return not (mean_loss > np.log(2) or problem.total(_errs, theta))


def _errs(problem: ClassProblem, theta: Floats) -> bool:
    design, rows = problem.moments.design, problem.rows
    coef, bias = problem.mean_loss.coef_and_bias(theta)
    for start in range(0, design.n_rows, SLICE_ROWS):  # the first slice usually settles it
        part = slice(start, start + SLICE_ROWS)
        best = np.empty(len(rows.codes[part]), np.intp)
        design.take_rows(part).sweep(coef, bias, BestClass(best), backward=False)
        wrong = best != rows.codes[part]
        if (wrong if rows.weights is None else rows.weights[part][wrong]).any():
            return True
    return False


def _derivatives(
    problem: ClassProblem, theta: Floats, chosen: NDArray[np.bool_]
) -> tuple[float, Floats, Floats]:
    step = max(SLICE_SCORES // len(theta), SLICE_ROWS)
    matrix: Any = 0
    for start in range(0, len(problem.rows.codes), step):
        matrix += hessian(problem, problem.curvature(theta, slice(start, start + step)), chosen)
    return *problem.mean_loss(theta), matrix


def is_cheap(problem: Problem) -> bool:
    """Whether the exact Hessian adds little to a fit."""
    n_terms = (problem.n_classes - 1) * len(problem.objective.diagonal)
    affordable = problem.census.n_rows * n_terms**2 <= KEPT_COST
    return n_terms <= ALWAYS_KEPT_TERMS or (n_terms <= MAX_KEPT_TERMS and affordable)


@dataclass(frozen=True)
class Information:
    """The mean loss and its derivatives by the terms of each class but the first."""

    frame: Frame
    terms: Floats
    has_intercept: bool
    total_weight: float
    mean_loss: float
    gradient: Floats
    hessian: Floats

    @classmethod
    def of(cls, problem: Problem, theta: Floats) -> Self:
        chosen = np.ones(theta.shape, bool)
        chosen[:, -1] = has_intercept = problem.objective.settings.fit_intercept
        chosen[0] &= not problem.is_softmax
        if chosen.sum() > MAX_TERMS:
            raise ValueError(f"summary() takes up to {MAX_TERMS:,} terms, not {chosen.sum():,}.")
        value, gradient, matrix = problem.total(_derivatives, theta, chosen)
        terms = theta[1:] - theta[0] if problem.is_softmax else theta
        total = problem.census.total_weight
        return cls(
            problem.objective.frame, terms, has_intercept, total, value, gradient[chosen], matrix
        )

    def summary(
        self, names: list[str], classes: list[Any], confidence: float, threads: int
    ) -> Summary:
        SampleSize(*[self.total_weight] * 3).degrees_of_freedom(len(names) + self.has_intercept)
        estimates = self.terms[:, :-1]
        n_sets, width = len(estimates), len(names) + self.has_intercept
        root = self._inverse_root(len(names), width, threads).reshape(n_sets, width, -1)
        if self.has_intercept:
            names = ["intercept", *names]
            estimates = np.column_stack([self.frame.intercept(self.terms), estimates])
            at_zero = root[:, -1] - self.frame.centre @ root[:, :-1]
            root = np.concatenate([at_zero[:, None], root[:, :-1]], axis=1)
        if n_sets > 1:
            names = [f"{label}: {name}" for label in classes[1:] for name in names]
        std_error = np.sqrt((root**2).sum(axis=2).ravel() / self.total_weight)
        log_likelihood = -self.mean_loss * self.total_weight
        facts = {
            "rows": self.total_weight,
            "log likelihood": log_likelihood,
            "AIC": 2 * (len(names) - log_likelihood),
        }
        return Summary.of(names, estimates.ravel(), std_error, confidence, None, facts)

    def _inverse_root(self, n_features: int, width: int, threads: int) -> Floats:
        """R with R R' = the inverse Hessian."""
        size = len(self.hessian)
        scale = np.sqrt(np.where(self.hessian.diagonal() > 0, self.hessian.diagonal(), 1))
        factor = self.hessian / scale / scale[:, None]
        rank, order, _ = pivoted_cholesky(factor, size, 1e-12, threads)
        if rank < size:
            problem = "is constant, a combination of other columns, or separates classes; drop it"
            raise ColumnError(min(int(order[rank]) % width, n_features - 1), problem)
        root = np.empty((size, size))
        root[order] = solve_upper(factor, np.eye(size))
        root /= scale[:, None]
        # Along a separating direction, Newton's step stays large however small the gradient gets.
        step = (root @ (self.gradient @ root)).reshape(-1, width)[:, :n_features]
        if np.max(np.abs(step) * np.sqrt(self.frame.spread)) > 0.01:
            raise ValueError(
                "The weights are not at a finite optimum, so they have no standard errors: either "
                "there is separation of some class, or the fit did not converge."
            )
        return root
