"""The ridge that logistic regression takes where it has no finite optimum without one.

A ridge of lambda2 on n rows is a normal prior on the weights, of precision n * lambda2. That
precision is chosen to make the labels likely (MacKay, 1992), which needs no folds.
"""

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._inference.column_sizes import typical_sizes
from pyml.linear._inference.sample_size import SampleSize
from pyml.linear._problem import Regularizer, RowBlock, RowProblem
from pyml.linear._problem.curvature import Curvature
from pyml.linear._solvers import SolverOptions, Start, solve

SAMPLED_VALUES, FEWEST_SAMPLED_ROWS = 2**17, 64  # ample for a median, and quick to sort
ALIKE = 16  # sizes within this ratio share one strength, as TF-IDF scores and pixels should
# Five rounds bring the held-out loss within about 1% of where it settles.
N_ROUNDS, ROUGH = 5, SolverOptions(max_iter=100, tol=1e-3)
# A diagonal Hessian overcounts the weights that the rows determine. On text, images, and wide and
# narrow tables, the best held-out loss came at about this share of the precision that it gives.
PRECISION_SHARE = 1 / 3
MAX_STEP = 30  # in one round, so that labels without any signal end at a finite precision
MAX_COPIES = 10  # rows for each column, beyond which data are not searched for copies


def choose_ridge(problem: RowProblem) -> tuple[float, Floats | None, Start]:
    """lambda2, each column's factor on it unless all are 1, and weights near the optimum."""
    unit, factors = _units(problem)
    squared_sizes = unit**2 * (1.0 if factors is None else factors)
    n_rows, n_outputs = _count_observations(problem), problem.loss.n_outputs
    # A softmax has one output to spare, and the diagonal misses that share of each curvature.
    free_share = (problem.loss.n_classes - 1) / n_outputs
    precision, start = 1.0, Start()
    for _ in range(N_ROUNDS):
        found = solve(problem, Regularizer(0.0, precision / n_rows * squared_sizes), start, ROUGH)
        start = Start(found.coef, found.intercept)
        # gamma = sum h / (h + precision), over the Hessian's eigenvalues h. Its diagonal gives an
        # upper bound, and so does its trace spread evenly over the rows.
        curvatures = n_rows * _centred_diagonal(problem, found.theta) / squared_sizes / free_share
        traces = curvatures.sum(axis=1)
        by_columns = np.sum(curvatures / (curvatures + precision))
        by_rows = np.sum(traces / (traces / n_rows + precision))
        gamma, squared_norm = (
            free_share * min(by_columns, by_rows),
            np.sum(found.coef**2 * squared_sizes),
        )
        if not (gamma > 0 and squared_norm > 0):
            break
        # precision = gamma / |w|^2
        precision = float(np.clip(gamma / squared_norm, precision / MAX_STEP, precision * MAX_STEP))
    # Whole powers of sqrt(2), so that the rough fits' last digits do not reach the result.
    precision = 2 ** (round(2 * np.log2(precision * PRECISION_SHARE)) / 2)
    return float(precision / n_rows * unit**2), factors, start


def _units(problem: RowProblem) -> tuple[float, Floats | None]:
    """The median size of the columns, and each squared size in that unit unless all are alike."""
    columns = problem.columns
    rows = problem.sample(max(columns.affordable_rows(SAMPLED_VALUES), FEWEST_SAMPLED_ROWS))
    sizes = typical_sizes(rows.X, rows.full_weights())
    if not sizes.any():
        return 1.0, None
    unit = float(np.median(sizes[sizes > 0]))
    sizes[sizes == 0] = unit
    return unit, None if sizes.max() <= ALIKE * sizes.min() else (sizes / unit) ** 2


def _count_observations(problem: RowProblem) -> float:
    """The effective rows. In wide data equal rows are copies, not chance, and count once."""
    size = SampleSize(*problem.total(_weight_sums))
    n_columns = len(problem.centre)
    if size.n_rows <= MAX_COPIES * n_columns:
        n_distinct = len(np.unique(problem.blocks.map(_fingerprints).concatenate()))
        if n_distinct < n_columns:
            return n_distinct
    return size.effective_rows


def _weight_sums(block: RowBlock) -> tuple[float, float, float]:
    return SampleSize.sums(block.rows.full_weights())


def _fingerprints(block: RowBlock) -> Floats:
    """A number for each row that counts, which equal rows share."""
    spread = np.sqrt(block.columns.variance)
    mixture = np.random.default_rng(0).normal(size=len(spread)) / np.where(spread > 0, spread, 1)
    return block.design.product(mixture[None], np.zeros(1))[block.rows.full_weights() > 0, 0]


def _centred_diagonal(problem: RowProblem, theta: Floats) -> Floats:
    """The Hessian's diagonal by the weights, less what the intercepts take of it."""
    sums, squares = problem.sum_curvature(Curvature.column_sums, theta, None)
    taken = sums[:, :-1] ** 2 / np.where(sums[:, -1:] > 0, sums[:, -1:], 1)
    return np.maximum(squares[:, :-1] - taken * problem.fit_intercept, 0)
