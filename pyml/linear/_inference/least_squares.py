"""Standard errors of least squares."""

from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._linalg import make_design
from pyml._moments.sufficient import SufficientStatistics
from pyml._moments.triangle import Triangle
from pyml._source import Block, Blocks
from pyml._state import Record, record
from pyml.linear._inference.sample_size import SampleSize
from pyml.linear._inference.sandwich import InverseRoot
from pyml.linear._inference.summary import Refusal, Summary

MAX_ROBUST_TARGETS = 16  # each takes a pass over the rows, and a square matrix
ROUNDED_LEVERAGE = 1 - 1e-8  # above this, a residual is only rounding
# With fewer degrees of freedom, the square of a leave-one-out residual has no finite variance.
FEWEST_SPARE_ROWS = 5

# For each target, the moments of X under the weights (w_i / sum w)^2 * (row i's error variance).
# They are the M of the sandwich, in a form that merges and keeps the accuracy of QR.
ErrorMoments = tuple[SufficientStatistics, ...]


@record("linear.least_squares_inference")
class LeastSquaresInference(Record):
    """All that `summary()` needs beside the weights: a few numbers for each term and target."""

    size: SampleSize
    unit_variances: Annotated[Floats, "float[t]"]  # for one row with errors of variance 1
    robust_variances: Annotated[Floats, "float[k, t]"] | None  # under unequal weights
    squared_errors: Annotated[Floats, "float[k]"]
    null_squared_errors: Annotated[Floats, "float[k]"]

    @classmethod
    def of(
        cls,
        statistics: SufficientStatistics,
        error_moments: ErrorMoments | None,
        coef: Floats,
        has_intercept: bool,
        threads: int,
    ) -> Self | Refusal:
        p, triangle = statistics.n_features, statistics.factor(has_intercept, 0.0, threads)
        if triangle.rank < p:
            reason = "is constant or a combination of other columns, so it has no standard error"
            return Refusal(f"{reason}; drop it", int(triangle.order[triangle.rank]))
        root = _inverse_root(statistics, triangle, has_intercept)
        robust = [root.variances(_middle(root, moments))[0] for moments in error_moments or ()]
        return cls(
            sample_size(statistics),
            root.variances()[0],
            np.array(robust) if robust else None,
            _squared_errors(statistics, coef, has_intercept),
            # As is usual, a model without an intercept is compared with predicting zero.
            statistics.second_moments(has_intercept).diagonal()[p:].copy(),
        )

    def summary(
        self,
        names: list[str],
        terms: Floats,
        has_intercept: bool,
        target: int,
        confidence: float,
        weights: str,
    ) -> Summary:
        """The table for one target."""
        size = self.size.read_as(weights)
        count, df_residual = size.n_rows, size.degrees_of_freedom(len(terms))
        errors, null_errors = self.squared_errors[target], self.null_squared_errors[target]
        noise_variance = errors * count / df_residual
        if size.has_equal_weights:
            variances = self.unit_variances * noise_variance / count
        elif self.robust_variances is not None:
            variances = self.robust_variances[target]
        else:
            raise ValueError(
                f"With unequal weights, summary() takes up to {MAX_ROBUST_TARGETS} targets; fit "
                "this one alone."
            )
        unexplained = errors / null_errors if null_errors > 0 else 0.0
        facts = size.facts() | {
            "residual std error": float(np.sqrt(noise_variance)),
            "R2": 1 - unexplained,
            "adjusted R2": 1 - unexplained * (count - has_intercept) / df_residual,
        }
        return Summary.of(names, terms, np.sqrt(variances), confidence, df_residual, facts)


def sample_size(statistics: SufficientStatistics) -> SampleSize:
    return SampleSize(statistics.n_rows, statistics.total_weight, statistics.squared_weight)


def measure_errors(
    blocks: Blocks[Block],
    statistics: SufficientStatistics,
    earlier: tuple[SufficientStatistics, ErrorMoments | None] | None,
    coef: Floats,
    has_intercept: bool,
    threads: int,
) -> ErrorMoments | None:
    """The moments for these blocks and any `earlier` batches; none while all weights are equal.

    `statistics` are those of all the rows. An earlier row keeps the residual that it had then.
    """
    if sample_size(statistics).has_equal_weights or len(coef) > MAX_ROBUST_TARGETS:
        return None
    root = _inverse_root(statistics, statistics.factor(has_intercept, 0.0, threads), has_intercept)
    spare_rows = max(statistics.n_rows - len(root.directions), 1)
    noise = _squared_errors(statistics, coef, has_intercept) / spare_rows
    target_centre = statistics.mean[statistics.n_features :] * has_intercept
    fit = _Fit(root, coef, target_centre, noise, statistics.total_weight, spare_rows)
    moments = blocks.map(_error_moments, shared=fit).reduce_lists(
        partial(_merged, threads=1), len(coef) * statistics.gram.size
    )
    if earlier is None:
        return moments
    before, kept = earlier
    if kept is None:  # their weights were equal, and so were their variances as far as is known
        errors = before.squared_errors(coef, target_centre - coef @ root.centre)
        variances = errors * statistics.n_rows / spare_rows
        kept = tuple(replace(before, total_weight=v / before.n_rows) for v in variances.tolist())
    share = before.total_weight / statistics.total_weight
    kept = tuple(replace(part, total_weight=part.total_weight * share**2) for part in kept)
    return _merged([kept, moments], threads)


class _Fit(NamedTuple):
    root: InverseRoot
    coef: Floats
    target_centre: Floats
    noise: Floats  # by target, the variance of an error times its row's share of the weight
    total_weight: float
    spare_rows: int


def _error_moments(block: Block, fit: _Fit) -> ErrorMoments | None:
    if not block.has_weight:
        return None
    design, Y = make_design(block.X, block.threads), block.y
    shares = (np.ones(len(Y)) if block.weights is None else block.weights) / fit.total_weight
    with np.errstate(all="ignore"):  # in rows of weight 0, which may hold anything
        errors = design.product(fit.coef, fit.target_centre - fit.coef @ fit.root.centre) - Y
        leverages = np.where(shares > 0, fit.root.leverages(design, shares[:, None]), 0)
        # e_i / (1 - h_i) is the error of a fit without row i.
        power = 1 if fit.spare_rows >= FEWEST_SPARE_ROWS else 0.5
        factors = np.where(leverages < ROUNDED_LEVERAGE, shares / (1 - leverages) ** power, 0)
        squares = np.where(factors > 0, (factors * errors.T) ** 2, 0)
    # The few rows of a rare group may agree by chance, and a lone one fits itself exactly. So the
    # part of a row's leverage that its weight does not explain takes the classical variance.
    unexplained = leverages - len(fit.root.directions) * shares
    rarity = np.where(leverages < ROUNDED_LEVERAGE, unexplained, 1)
    squares = np.maximum(squares, np.outer(fit.noise, rarity * shares))
    moments = []
    for weights, total in zip(squares, squares.sum(axis=1).tolist(), strict=True):
        relative = weights / total if total else shares
        part = SufficientStatistics.of(block.X, Y, np.ascontiguousarray(relative), block.threads)
        moments.append(replace(part, total_weight=total))
    return tuple(moments)


def _merged(parts: list[ErrorMoments], threads: int) -> ErrorMoments:
    return tuple(SufficientStatistics.merged(same, threads) for same in zip(*parts, strict=True))


def _squared_errors(statistics: SufficientStatistics, coef: Floats, has_intercept: bool) -> Floats:
    return statistics.squared_errors(coef, None if has_intercept else np.zeros(len(coef)))


def new_leverages(
    statistics: SufficientStatistics, X: Matrix, centred: bool, threads: int
) -> Floats:
    """Of new rows: the variance of their predictions, as a share of that of one error."""
    root = _inverse_root(statistics, statistics.factor(centred, 0.0, threads), centred)
    design = make_design(X, threads, root.centre if isinstance(X, np.ndarray) else None)
    shares = np.full((design.n_rows, 1), 1 / statistics.effective_rows)
    return root.leverages(design, shares, is_exact=True)


def _inverse_root(
    statistics: SufficientStatistics, triangle: Triangle, centred: bool
) -> InverseRoot:
    p = statistics.n_features
    root = InverseRoot.of(triangle, np.arange(p + 1)[None] < p, statistics.mean[:p] * centred)
    if not centred:
        return root
    # The score at the mean is independent of the weights, and has the curvature 1.
    directions = np.concatenate([root.directions, np.eye(1, p + 1, p)[None]])
    return InverseRoot(directions, root.centre, True)


def _middle(root: InverseRoot, moments: SufficientStatistics) -> Floats:
    """d_m' M d_n for all directions."""
    p, coef = moments.n_features, root.directions[:, 0, :-1]
    at_mean = root.directions[:, 0, -1] + coef @ (moments.mean[:p] - root.centre)
    scores = np.vstack([moments.triangle.root()[:, :p] @ coef.T, at_mean])
    return moments.total_weight * (scores.T @ scores)
