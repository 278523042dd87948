"""The ridge that logistic regression or a GLM takes where it has no finite optimum without one.

A ridge of lambda2 on n rows is a normal prior on the weights, of precision n * lambda2. Unlike
lambda2, the best precision hardly depends on n, so it is cross-validated on a bounded sample.
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._linalg import make_design
from pyml.linear._path import Folds, UnitPenalty, choose_tracer
from pyml.linear._penalties.column_sizes import typical_sizes
from pyml.linear._problem import Regularizer, RowProblem, Rows

SAMPLED_VALUES, FEWEST_SAMPLED_ROWS = 2**20, 2000  # so that the search takes about a second at most
SORTED_VALUES, FEWEST_SORTED_ROWS = 2**17, 64  # ample for a median
ALIKE = 16  # sizes within this ratio share one strength, as TF-IDF scores and pixels should
MAX_COPIES = 10  # more equal rows are a common value, such as a missing title, that will come again
N_FOLDS, FEWEST_HELD_OUT = 4, 16  # the loss of fewer rows is mostly chance
# The search starts from a prior whose standard deviation is 2 in the score for a column's size.
FIRST_PRECISION, STEP, MAX_STEPS = 0.25, 3.0, 12
LEAST_GAIN = 0.002  # of the loss of the best constant; smaller gains are noise


def choose_ridge(problem: RowProblem) -> tuple[float, Floats | None]:
    """lambda2, and each column's factor on it unless the columns are alike in size."""
    n_rows = problem.columns.n_rows
    size = max(problem.columns.affordable_rows(SAMPLED_VALUES), FEWEST_SAMPLED_ROWS)
    rows = problem.sample(size if size < n_rows else 2**62)
    unit, factors = _units(rows, problem)
    squared_sizes = unit**2 * (1.0 if factors is None else factors)

    groups = _groups(rows, problem.centre, np.sqrt(squared_sizes))
    n_sampled = int(groups.max()) + 1
    count = n_sampled if size >= n_rows else problem.columns.n_counted
    # The loss over its dispersion is a log likelihood, whatever the units of y.
    dispersion = 1.0 if problem.loss.n_classes else float(problem.null.unit[0]) ** 2 or 1.0
    ridge = dispersion * squared_sizes / (n_sampled * (1 - 1 / N_FOLDS))
    return _best_precision(rows, groups, problem, ridge) * dispersion / count * unit**2, factors


def _units(rows: Rows, problem: RowProblem) -> tuple[float, Floats | None]:
    """The median size of the columns, and each squared size in that unit unless all are alike."""
    n_sorted = max(problem.columns.affordable_rows(SORTED_VALUES), FEWEST_SORTED_ROWS)
    some = slice(None, None, -(-len(rows.y) // n_sorted))
    sizes = typical_sizes(rows.X[some], rows.full_weights()[some])
    if not sizes.any():
        return 1.0, None
    unit = float(np.median(sizes[sizes > 0]))
    sizes[sizes == 0] = unit
    return unit, None if sizes.max() <= ALIKE * sizes.min() else (sizes / unit) ** 2


def _groups(rows: Rows, centre: Floats, sizes: Floats | float) -> Indices:
    """Numbers the rows by y and by the sum of their values, whatever their order or units.

    In wide data a few equal rows are copies, not chance, so they share a number and thus a fold.
    """
    mixtures = np.vstack([np.ones(len(centre)), np.random.default_rng(0).normal(size=len(centre))])
    sums, fingerprints = make_design(rows.X, 1, centre).product(mixtures / sizes, np.zeros(2)).T
    order = np.lexsort(((sums - sums.min()).round(6), rows.y.ravel()))
    _, firsts, kinds = np.unique(fingerprints[order], return_index=True, return_inverse=True)
    is_copy = (np.bincount(kinds)[kinds] <= MAX_COPIES) & (len(firsts) < len(centre))
    groups = np.empty(len(order), np.intp)
    leaders = np.where(is_copy, firsts[kinds], np.arange(len(order)))
    groups[order] = np.unique(leaders, return_inverse=True)[1]
    return groups


def _best_precision(
    rows: Rows, groups: Indices, whole: RowProblem, unit_ridge: Floats | float
) -> float:
    """Walk from the first precision, up or else down, while the held-out loss clearly falls."""
    if groups.max() < FEWEST_HELD_OUT:
        return FIRST_PRECISION
    problem = RowProblem.of_rows(rows, whole.loss, whole.fit_intercept, whole.threads)
    held_out = [groups % N_FOLDS == fold for fold in range(N_FOLDS)]
    splits = [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in held_out]
    folds = Folds.of(problem, splits, rows.y, rows.full_weights(), [len(groups)])
    if len(folds) == 1:
        return FIRST_PRECISION
    penalty = UnitPenalty.of(Regularizer(0.0, unit_ridge), len(problem.centre))
    tracer = choose_tracer(folds, penalty, is_ridge=True)()
    shares = folds.held_out_shares

    def loss_at(precision: float) -> float:
        return float(tracer.advance(np.array([[0, precision]])).held_out_losses[0] @ shares)

    null_loss = folds.evaluate(problem.theta()[None], np.array([len(folds) - 1])).training_losses[0]
    precision, lowest = FIRST_PRECISION, loss_at(FIRST_PRECISION)
    for step in STEP, 1 / STEP:
        for _ in range(MAX_STEPS):
            if not (loss := loss_at(precision * step)) < lowest - LEAST_GAIN * null_loss:
                break
            precision, lowest = precision * step, loss
        if precision != FIRST_PRECISION:
            break
    return precision
