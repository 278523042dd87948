"""The ridge that logistic regression takes where it has no finite optimum without one.

A ridge of lambda2 on n rows is a normal prior on the weights, of precision n * lambda2. Unlike
lambda2, the best precision hardly depends on n, so it is cross-validated on a bounded sample.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pyml._core.arrays import Floats, Indices
from pyml._linalg import make_design
from pyml.linear._penalties.column_sizes import typical_sizes
from pyml.linear._problem import Regularizer, RowProblem, Rows
from pyml.linear._solvers import SolverOptions, Start, solve

SAMPLED_VALUES, FEWEST_SAMPLED_ROWS = 2**20, 2000  # so that the search takes about a second at most
SORTED_VALUES, FEWEST_SORTED_ROWS = 2**17, 64  # ample for a median
ALIKE = 16  # sizes within this ratio share one strength, as TF-IDF scores and pixels should
MAX_COPIES = 10  # more equal rows are a common value, such as a missing title, that will come again
N_FOLDS, FEWEST_HELD_OUT = 4, 16  # the loss of fewer rows is mostly chance
# The search starts from a prior whose standard deviation is 2 in log odds for a column's size.
FIRST_PRECISION, STEP, MAX_STEPS = 0.25, 3.0, 12
LEAST_GAIN = 0.002  # of the loss of the best constant; smaller gains are noise
MAX_LOSS = 15.0  # of one row, or a wild value in it would decide alone
ROUGH = SolverOptions(max_iter=100, tol=1e-3)  # the loss then errs far less than that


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
    ridge = squared_sizes / (n_sampled * (1 - 1 / N_FOLDS))
    return _best_precision(rows, groups, problem, ridge) / count * unit**2, factors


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
    """Numbers the rows by class and by the sum of their values, whatever their order or units.

    In wide data a few equal rows are copies, not chance, so they share a number and thus a fold.
    """
    mixtures = np.vstack([np.ones(len(centre)), np.random.default_rng(0).normal(size=len(centre))])
    sums, fingerprints = make_design(rows.X, 1, centre).product(mixtures / sizes, np.zeros(2)).T
    order = np.lexsort(((sums - sums.min()).round(6), rows.y))
    _, firsts, kinds = np.unique(fingerprints[order], return_index=True, return_inverse=True)
    is_copy = (np.bincount(kinds)[kinds] <= MAX_COPIES) & (len(firsts) < len(centre))
    groups = np.empty(len(order), np.intp)
    leaders = np.where(is_copy, firsts[kinds], np.arange(len(order)))
    groups[order] = np.unique(leaders, return_inverse=True)[1]
    return groups


class _Fold(NamedTuple):
    training: RowProblem
    held_out: Rows

    def summed_loss(self, ridge: Floats | float, start: Start) -> tuple[float, Start]:
        """Of the held-out rows, and the weights for the next strength to start from."""
        columns = self.training.columns
        if columns.is_dense and columns.n_rows < len(columns.mean):
            start = Start()  # the solver's own, from the span of the rows, is quicker
        found = solve(self.training, Regularizer(0.0, ridge), start, ROUGH)
        scores = make_design(self.held_out.X, 1).product(found.coef, found.intercept)
        losses = np.minimum(self.training.loss.value(self.held_out.y, scores), MAX_LOSS)
        return float(self.held_out.full_weights() @ losses), Start(found.coef, found.intercept)


def _best_precision(
    rows: Rows, groups: Indices, problem: RowProblem, unit_ridge: Floats | float
) -> float:
    """Walk from the first precision, up or else down, while the held-out loss falls."""
    X, y, weights = rows.X, rows.y, rows.full_weights()
    folds = []
    for number in range(N_FOLDS if groups.max() >= FEWEST_HELD_OUT else 0):
        is_held = groups % N_FOLDS == number
        is_held &= np.isin(y, y[~is_held])  # training needs every class
        training, held_out = (Rows(X[part], y[part], weights[part]) for part in (~is_held, is_held))
        if is_held.any():
            fold = RowProblem.of_rows(
                training, problem.loss, problem.fit_intercept, problem.threads
            )
            folds.append(_Fold(fold, held_out))
    if not folds:
        return FIRST_PRECISION

    def evaluate(precision: float, starts: list[Start]) -> tuple[float, list[Start]]:
        ridge = precision * unit_ridge
        results = [
            fold.summed_loss(ridge, start) for fold, start in zip(folds, starts, strict=True)
        ]
        return sum(loss for loss, _ in results), [start for _, start in results]

    totals = np.bincount(y, weights)
    least_gain = -LEAST_GAIN * special.xlogy(totals, totals / totals.sum()).sum()
    precision = FIRST_PRECISION
    lowest, starts = evaluate(precision, [Start()] * len(folds))
    for step in STEP, 1 / STEP:
        for _ in range(MAX_STEPS):
            loss, reached = evaluate(precision * step, starts)
            if not loss < lowest - least_gain:
                break
            precision, lowest, starts = precision * step, loss, reached
        if precision != FIRST_PRECISION:
            break
    return precision
