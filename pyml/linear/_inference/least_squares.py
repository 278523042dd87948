"""Standard errors of least squares."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._errors import ColumnError
from pyml._moments.sketch import Sketch
from pyml._moments.triangle import Triangle
from pyml.linear._inference.summary import Summary


def least_squares_summary(
    sketch: Sketch,
    coef: Floats,
    intercept: Floats | None,
    target: int,
    names: list[str],
    confidence: float,
    threads: int,
) -> Summary:
    """The summary for one target. `intercept` is None for a model without one."""
    p, count, centred = sketch.n_features, sketch.total_weight, intercept is not None
    df_residual = residual_degrees_of_freedom(count, p + centred)
    triangle = sketch.factor(centred, 0.0, threads)
    errors = sketch.squared_errors(coef, None if centred else np.zeros(len(coef)))[target]
    noise_variance = errors * count / df_residual
    estimates, variances = (
        coef[target],
        unit_variances(triangle, sketch.mean[:p] if centred else None),
    )
    if intercept is not None:
        names, estimates = ["intercept", *names], np.append(intercept[target], estimates)
    # As is usual, a model without an intercept is compared with predicting zero.
    total = sketch.second_moments(centred)[p + target, p + target]
    unexplained = errors / total if total > 0 else 0.0
    facts = {
        "rows": count,
        "residual std error": float(np.sqrt(noise_variance)),
        "R2": 1 - unexplained,
        "adjusted R2": 1 - unexplained * (count - centred) / df_residual,
    }
    std_error = np.sqrt(variances * noise_variance / count)
    return Summary.of(names, estimates, std_error, confidence, df_residual, facts)


def residual_degrees_of_freedom(total_weight: float, n_terms: int) -> float:
    """The total weight less the number of terms, which must be positive."""
    if total_weight <= n_terms * (1 + 1e-12):
        raise ValueError(
            f"summary() needs positive degrees of freedom, but there are {n_terms} terms and "
            f"{total_weight:g} rows. Weights count as rows, so they should not sum to 1."
        )
    return total_weight - n_terms


def unit_variances(triangle: Triangle, mean: Floats | None) -> Floats:
    """The diagonal of the inverse of the second moments of [1, X], or of X if `mean` is None."""
    if triangle.rank < triangle.n_features:
        raise ColumnError(
            int(triangle.order[triangle.rank]),
            "is constant or a combination of other columns, so it has no standard error; drop it",
        )
    variances = triangle.inverse_diagonal()
    return variances if mean is None else np.append(1 + triangle.inverse_form(mean), variances)
