"""Standard errors of logistic regression. With many classes, terms are odds against the first."""

from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._core.threads import own_threads
from pyml._moments.triangle import triangularize
from pyml._state import Record, record
from pyml.linear._inference.sample_size import SampleSize
from pyml.linear._inference.sandwich import MATRIX_NOISE, InverseRoot
from pyml.linear._inference.summary import Refusal, Summary
from pyml.linear._problem import RowBlock, RowProblem
from pyml.linear._problem.curvature import Curvature, Mask
from pyml.linear._problem.hessian import Hessian
from pyml.linear._problem.runaway import runaway_columns

MAX_TERMS = 10_000  # 800 MB for the Hessian
# A fit takes the exact Hessian unasked only where that costs less than the fit itself.
ALWAYS_KEPT_TERMS, MAX_KEPT_TERMS, KEPT_COST = 256, 1024, 4e9
MAX_NEWTON_STEP = 0.01  # in log odds; from farther off, the Hessian is not that of the optimum
MAX_LEVERAGE = 0.99  # a row that is nearer to 1 all but separates a class

SEPARATION = Refusal(
    "There is separation of some rows, so the unpenalised weights have no finite optimum and no "
    "standard errors."
)
NOT_OPTIMAL = Refusal("The weights are not the optimum on these rows, so they have no errors.")


@record("linear.logistic_inference")
class LogisticInference(Record):
    """All that `summary()` needs beside the weights. The variances are by class and term."""

    size: SampleSize
    unit_variances: Annotated[Floats, "float[s, t]"]  # for one row
    robust_variances: Annotated[Floats, "float[s, t]"] | None  # under unequal weights
    mean_loss: float
    has_class_weights: bool

    @classmethod
    def of(cls, problem: RowProblem, theta: Floats, has_class_weights: bool) -> Self | Refusal:
        if isinstance(chosen := term_mask(problem), Refusal):
            return chosen
        mean_loss, gradient, hessian, *counts = problem.total(_derivatives, theta, chosen)
        measure = partial(problem.sum_curvature, Curvature.products, theta, None, chosen)
        placed = chosen, problem.centre, problem.noise, problem.threads
        root = inverse_root(Hessian(hessian, measure), *placed)
        if isinstance(root, Refusal):
            return root
        directions, sets = root.directions[:, chosen], chosen.any(axis=1)
        if np.linalg.norm(directions @ gradient[chosen]) > MAX_NEWTON_STEP:
            return NOT_OPTIMAL
        size, robust = SampleSize(*counts), None
        if not size.has_equal_weights:
            products = problem.blocks.map(_gradient_products, theta, chosen, shared=root)
            robust = root.variances(directions @ products.reduce(np.add) @ directions.T)[sets]
        return cls(size, root.variances()[sets], robust, mean_loss, has_class_weights)

    @classmethod
    def from_format_1(cls, old: dict[str, Any]) -> Self | Refusal:
        """Such a model kept its Hessian. Its weights were counts."""
        kept = old["_information_"]
        chosen = np.ones((len(old["classes_"]) - 1, old["n_features_in_"] + 1), bool)
        chosen[:, -1] = kept["has_intercept"]
        hessian = np.array(kept["hessian"], np.float64).reshape(chosen.sum(), chosen.sum())
        with own_threads(1) as threads, np.errstate(all="ignore"):
            measured = Hessian(hessian, lambda V: (V @ hessian, V @ hessian @ V.T))
            root = inverse_root(measured, chosen, kept["frame"]["centre"], MATRIX_NOISE, threads)
            if isinstance(root, Refusal):
                return root
            # Along a separating direction, Newton's step stays long however small the gradient.
            step = np.tensordot(root.directions[:, chosen] @ kept["gradient"], root.directions, 1)
            if np.max(np.abs(step[:, :-1]) * np.sqrt(kept["frame"]["spread"])) > MAX_NEWTON_STEP:
                return SEPARATION
            size = SampleSize(*[kept["total_weight"]] * 3)
            return cls(size, root.variances(), None, kept["mean_loss"], False)

    def summary(self, names: list[str], terms: Floats, confidence: float, weights: str) -> Summary:
        size = self.size.read_as(weights)
        if self.has_class_weights and size is not self.size:
            raise ValueError("The weights of this fit are no counts, since it had a class_weight.")
        size.degrees_of_freedom(terms.shape[1])
        log_likelihood = -self.mean_loss * size.n_rows
        facts = size.facts() | {"log likelihood": log_likelihood}
        if size.has_equal_weights or self.robust_variances is None:
            variances = self.unit_variances / size.n_rows
            facts["AIC"] = 2 * (terms.size - log_likelihood)
        else:
            variances = self.robust_variances
        return Summary.of(names, terms.ravel(), np.sqrt(variances).ravel(), confidence, None, facts)


def separation(problem: RowProblem) -> Refusal:
    """It names a column, if one alone is to blame."""
    if not len(columns := runaway_columns(problem)):
        return SEPARATION
    reason = (
        "causes separation: its rows can be fitted without error, so its weight has no finite "
        "optimum and no standard error; drop it or those rows, or merge it with another level"
    )
    return Refusal(reason, int(columns[0]))


def term_mask(problem: RowProblem) -> Mask | Refusal:
    """The entries of theta that a summary lists. The first of several classes has none."""
    chosen = np.ones(problem.shape, bool)
    chosen[:, -1] = problem.fit_intercept
    chosen[0] &= len(chosen) == 1
    if chosen.sum() > MAX_TERMS:
        return Refusal(f"summary() takes up to {MAX_TERMS:,} terms, not {chosen.sum():,}.")
    return chosen


def hessian_cost(problem: RowProblem) -> float:
    """In multiplications. One score's Hessian skips the zeros of X."""
    n_outputs, width = problem.shape
    row_length = problem.row_length if n_outputs == 1 else (n_outputs - 1) * width
    return problem.columns.n_rows * row_length**2


def is_cheap(problem: RowProblem) -> bool:
    """Whether the exact Hessian adds little to a fit."""
    n_terms = max(problem.shape[0] - 1, 1) * problem.shape[1]
    is_affordable = n_terms <= MAX_KEPT_TERMS and hessian_cost(problem) <= KEPT_COST
    return n_terms <= ALWAYS_KEPT_TERMS or is_affordable


def _derivatives(block: RowBlock, theta: Floats, chosen: Mask) -> tuple[Any, ...]:
    """The mean loss, its gradient and its Hessian, and the sums of a `SampleSize`."""
    value, gradient = block.evaluate(theta)
    [hessian] = block.sum_curvature(Curvature.matrices, theta, block.columns.n_rows, [chosen])
    return value, gradient, hessian, *SampleSize.sums(block.rows.full_weights())


def inverse_root(
    hessian: Hessian, chosen: Mask, centre: Floats, noise: float, threads: int
) -> InverseRoot | Refusal:
    assert hessian.measure is not None
    size = len(hessian.matrix)
    triangle = triangularize(hessian.matrix, size, hessian.measure, noise, threads)
    if triangle.rank == size:
        return InverseRoot.of(triangle, chosen, centre)
    column = int(np.nonzero(chosen)[1][triangle.order[triangle.rank]])
    reason = "is constant, a combination of other columns, or separates some rows; drop it"
    return Refusal(reason, min(column, len(centre) - 1))


def _gradient_products(block: RowBlock, root: InverseRoot, theta: Floats, chosen: Mask) -> Floats:
    """The M of the sandwich. A row's leverage is its mean over the classes' directions."""
    design, y, diagonal, coupling = block.curvature(theta)
    leverages = root.leverages(design, diagonal, coupling) / chosen.any(axis=1).sum()
    with np.errstate(all="ignore"):  # in rows of weight 0, which may hold anything
        slopes = block.loss.gradient(y, block.scores(theta))
        slopes /= 1 - np.minimum(leverages, MAX_LEVERAGE)[:, None]
    slopes = block.weighted(slopes) / block.columns.total_weight
    # This curvature has the products of the slopes, but for a minus between different classes.
    [products] = Curvature(design, y, slopes**2, slopes).matrices([chosen])
    outputs = np.nonzero(chosen)[0]
    return np.where(outputs == outputs[:, None], products, -products)
