"""Standard errors, dispersion, deviance and likelihood of a GLM, from Fisher's information."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._data import check_choice
from pyml._source import add
from pyml._state import Record, record
from pyml.linear._families import Family
from pyml.linear._inference.clusters import sum_by_group
from pyml.linear._inference.likelihood import MAX_LEVERAGE, NOT_OPTIMAL, inverse_root, term_mask
from pyml.linear._inference.sample_size import SampleSize
from pyml.linear._inference.sandwich import InverseRoot
from pyml.linear._inference.summary import Refusal, Summary
from pyml.linear._problem import RowBlock, RowProblem
from pyml.linear._problem.curvature import Curvature, Mask
from pyml.linear._problem.hessian import Hessian

MAX_EXCESS = 1e-4  # of the dispersion, that Newton's step may yet gain at an optimum
ROUNDING = 1e-12  # of the gain from a constant, which is all that an exact fit leaves


@record("linear.glm_inference")
class GlmInference(Record):
    """All that `summary()` needs beside the weights. The figures are means over the rows."""

    size: SampleSize
    unit_variances: Annotated[Floats, "float[t]"]  # for one row of dispersion 1
    robust_variances: Annotated[Floats, "float[t]"] | None
    deviance: float
    pearson: float
    has_dispersion: bool
    log_likelihood: float
    log_likelihood_of_counts: float  # which has the dispersion of that many rows
    clustered_variances: Annotated[Floats, "float[t]"] | None = None
    n_groups: int = 0

    @classmethod
    def of(
        cls,
        problem: RowProblem,
        theta: Floats,
        family: Family,
        is_robust: bool,
        groups: list[Codes] | None,
    ) -> Self | Refusal:
        """Under unequal weights the robust errors are taken unasked."""
        if isinstance(chosen := term_mask(problem), Refusal):
            return chosen
        rows = problem.blocks.map(_FittedRows.of, theta, family)
        hessian, gradient, deviance, pearson, *counts = rows.map(_sums, chosen).reduce(add)
        if not np.isfinite(hessian).all():  # some mean is at the edge of its range
            return NOT_OPTIMAL
        measured = Hessian(hessian, lambda V: rows.map(_products, chosen, V).reduce(add))
        root = inverse_root(measured, chosen, problem.centre, problem.noise, problem.threads)
        if isinstance(root, Refusal):
            return root
        directions, size, robust = root.directions[:, chosen], SampleSize(*counts), None
        allowed = MAX_EXCESS * pearson + ROUNDING * problem.null.unit[0] ** 2
        if np.sum((directions @ gradient[chosen[0]]) ** 2) > allowed:
            return NOT_OPTIMAL
        if is_robust or not size.has_equal_weights:
            products = rows.map(_gradient_products, chosen, shared=root).reduce(add)
            robust = root.variances(directions @ products @ directions.T)[0]

        first, second = (
            np.float64(family.likelihood_dispersion(pearson, count, len(directions)))
            for count in (size.n_rows, size.total_weight)
        )
        likelihood = rows.map(_log_likelihood, family, first).reduce(add)
        is_same = first == second
        of_counts = likelihood if is_same else rows.map(_log_likelihood, family, second).reduce(add)
        figures = deviance, pearson, family.has_dispersion, likelihood, of_counts
        inference = cls(size, root.variances()[0], robust, *figures)
        if groups is None:
            return inference
        n_codes = 1 + max(int(codes.max(initial=0)) for codes in groups)
        sums, weights = rows.map(_group_sums, n_codes, each=groups).reduce(add)
        if (n_groups := int(np.count_nonzero(weights))) < 2:
            raise ValueError("Clustered errors need two groups or more.")
        whitened = sums @ root.directions[:, 0].T
        variances = root.variances(whitened.T @ whitened)[0]
        return replace(inference, clustered_variances=variances, n_groups=n_groups)

    def summary(
        self,
        names: list[str],
        terms: Floats,
        n_estimated: int,
        confidence: float,
        errors: str,
        weights: str,
    ) -> Summary:
        """`n_estimated` counts the terms and any parameter of the family that the fit chose."""
        size = self.size.read_as(weights)
        df_residual = size.degrees_of_freedom(len(terms))
        pearson = self.pearson * size.n_rows / df_residual
        dispersion = pearson if self.has_dispersion else 1.0
        facts = size.facts() | {"dispersion": dispersion, "deviance": self.deviance * size.n_rows}
        if not self.has_dispersion:
            facts["Pearson dispersion"] = pearson
        mean = self.log_likelihood if size is self.size else self.log_likelihood_of_counts
        if size.has_equal_weights and np.isfinite(mean):
            facts["log likelihood"] = mean * size.n_rows
            facts["AIC"] = 2 * (n_estimated - mean * size.n_rows)

        df = df_residual if self.has_dispersion else None
        errors = self._resolved(errors, size)
        if errors == "classical":
            variances = self.unit_variances * dispersion / size.n_rows
        elif errors == "robust" and self.robust_variances is not None:
            variances = self.robust_variances
        elif errors == "clustered" and self.clustered_variances is not None:
            # The usual correction for small samples: G / (G - 1) * (n - 1) / (n - terms)
            df, facts["groups"] = self.n_groups - 1, self.n_groups
            correction = self.n_groups / df * (size.n_rows - 1) / df_residual
            variances = self.clustered_variances * correction
        else:
            needed = "groups to fit, or X, y and groups" if errors == "clustered" else "X and y"
            raise ValueError(f"This fit kept no {errors} errors; pass {needed} to summary().")
        return Summary.of(names, terms, np.sqrt(variances), confidence, df, facts)

    def _resolved(self, errors: str, size: SampleSize) -> str:
        errors = check_choice("errors", errors, ("auto", "classical", "robust", "clustered"))
        if errors == "auto" and self.clustered_variances is not None:
            return "clustered"
        if errors == "auto":
            return "classical" if size.has_equal_weights else "robust"
        if errors == "robust" and size is not self.size:
            raise ValueError("Robust errors take each row as one observation, not as counts.")
        return errors


class _FittedRows(NamedTuple):
    """One block at the optimum. `slopes` are each row's part of the mean loss's gradient."""

    block: RowBlock
    curvature: Curvature
    slopes: Floats
    deviance: float
    pearson: float

    @classmethod
    def of(cls, block: RowBlock, theta: Floats, family: Family) -> Self:
        y, scores, total = block.rows.y, block.scores(theta), block.columns.total_weight
        with np.errstate(all="ignore"):  # in rows of weight 0, which may hold anything
            slopes, information = family.derivatives(y, scores)
            # (y - mean)^2 / variance = slope^2 / information
            squares = np.where(information > 0, slopes**2 / information, 0)
            deviances = 2 * family.value(y, scores)[:, None]
        slopes, information, squares, deviances = (
            block.weighted(values) / total for values in (slopes, information, squares, deviances)
        )
        curvature = Curvature(block.design, y, information, None)
        return cls(block, curvature, slopes, float(deviances.sum()), float(squares.sum()))


def _sums(rows: _FittedRows, chosen: Mask) -> tuple[Any, ...]:
    gradient = np.append(rows.block.design.transposed_product(rows.slopes), rows.slopes.sum())
    counts = SampleSize.sums(rows.block.rows.full_weights())
    return *rows.curvature.matrices([chosen]), gradient, rows.deviance, rows.pearson, *counts


def _products(rows: _FittedRows, chosen: Mask, vectors: Floats) -> tuple[Floats, Floats]:
    return rows.curvature.products(chosen, vectors)


def _gradient_products(rows: _FittedRows, root: InverseRoot, chosen: Mask) -> Floats:
    """The M of the sandwich."""
    leverages = root.leverages(rows.block.design, rows.curvature.diagonal)
    slopes = rows.slopes / (1 - np.fmin(leverages, MAX_LEVERAGE))[:, None]
    return rows.curvature._replace(diagonal=slopes**2).matrices([chosen])[0]


def _group_sums(rows: _FittedRows, codes: Codes, n_groups: int) -> tuple[Floats, Any]:
    weights = np.bincount(codes, rows.block.rows.weights, n_groups).astype(np.float64)
    return sum_by_group(rows.block.design, rows.slopes[:, 0], codes, n_groups), weights


def _log_likelihood(rows: _FittedRows, family: Family, dispersion: float) -> float:
    """(That of the saturated model) - deviance / (2 dispersion). An exact fit has none."""
    block = rows.block
    with np.errstate(all="ignore"):
        saturated = block.weighted(family.saturated_log_density(block.rows.y, dispersion))
        return float(
            saturated.sum() / block.columns.total_weight - rows.deviance / (2 * dispersion)
        )
