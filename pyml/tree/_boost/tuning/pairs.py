"""Finds combinations of two columns that explain what trees left unexplained.

Trees need a staircase of splits for a diagonal boundary, and one split on the right sum, product or
ratio. Likewise one split on the effect of two categories together does the work of many.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.tuning.levels import Cross, joint_codes
from pyml.tree._boost.tuning.spread import Spread
from pyml.tree._boost.tuning.study import Study, free_columns, take_rows, working_residuals
from pyml.tree._features import ColumnPair, DerivedFeatures

N_COLUMNS, MAX_PAIRS = 8, 8  # twice as many of either gained nothing
N_BINS, PRIOR_ROWS = 8, 5  # the residuals are summed in bins of each candidate, and shrunk
# In deviations of a useless candidate's score. Small tables ask for more: a chance pair costs them
# more, and flatters their trials.
MIN_SCORE, SMALL_TABLE_ROWS = 2.0, 400
MAX_ROWS = 8000  # a pair that fewer rows cannot reveal is worth little
SLOPES = 1, -1, 2, -2, 0.5, -0.5  # of sums of standardised columns
MAX_CROSSES, MAX_CROSS_CELLS = 4, 2**17  # a model keeps a number for each cell
MIN_CROSS_SCORE = 3.0  # a cross's effects are noisy, so it must earn more than a pair


def find_pairs(study: Study, gains: Floats, held_scores: Floats) -> tuple[ColumnPair, ...]:
    """From the columns' gains in a first fit, and its scores of the held-out rows."""
    task = study.task
    step = -(-len(study.held_rows) // MAX_ROWS)
    rows = np.ascontiguousarray(study.held_rows[::step])
    matrix = take_rows(task.matrix, rows)
    columns = np.setdiff1d(free_columns(task), list(task.n_levels)).astype(np.intp)
    columns = columns[np.argsort(-gains[columns], kind="stable")][: 4 * N_COLUMNS]
    cells = matrix.gather(columns, None).astype(np.float64)
    best = [i for i, values in enumerate(cells) if len(np.unique(values)) > 2][:N_COLUMNS]
    candidates = tuple(_candidates(columns[best], Spread.of(cells[best]), task.settings))
    if not candidates:
        return ()
    values = DerivedFeatures((), candidates, None).values(matrix).T.astype(np.float32)
    residuals = working_residuals(task, held_scores[::step], rows)
    # A pair must explain more than either of its columns does alone.
    alone = dict(zip(columns[best], _scores(cells[best], *residuals).clip(0), strict=True))
    scores = _scores(values, *residuals) - [
        max(alone[j] for j in pair.columns) for pair in candidates
    ]
    ranked = np.argsort(-scores, kind="stable")[:MAX_PAIRS]
    least = MIN_SCORE + SMALL_TABLE_ROWS / len(rows)
    return tuple(candidates[i] for i in ranked if scores[i] > least)


def find_crosses(study: Study, gains: Floats, held_scores: Floats) -> tuple[Cross, ...]:
    """The same for categories."""
    task, rows = study.task, study.held_rows
    columns = np.intersect1d(free_columns(task), list(task.n_levels)).astype(np.intp)
    best = columns[np.argsort(-gains[columns], kind="stable")][:N_COLUMNS].tolist()
    candidates = [
        (i, j)
        for i, j in combinations(best, 2)
        if task.n_levels[i] * task.n_levels[j] <= MAX_CROSS_CELLS
        and _may_interact((i, j), task.settings)
    ]
    if not candidates:
        return ()
    residuals = working_residuals(task, held_scores, rows)

    def score(*own: int) -> float:
        cells = np.unique(joint_codes(task, own, rows), return_inverse=True)[1]
        sums = [[np.bincount(cells, term) for term in terms.T] for terms in residuals]
        return float(_beyond_chance(np.concatenate(sums).T[:, None], *residuals)[0])

    alone = {j: max(score(j), 0) for j in best}
    scores = np.array([score(i, j) - max(alone[i], alone[j]) for i, j in candidates])
    ranked = np.argsort(-scores, kind="stable")[:MAX_CROSSES]
    return tuple(candidates[i] for i in ranked if scores[i] > MIN_CROSS_SCORE)


def _may_interact(columns: tuple[int, ...], settings: BoostSettings) -> bool:
    """Stumps promise a model without interactions, and groups one without any between them."""
    are_stumps, groups = settings.max_depth == 1 or settings.max_leaves == 2, settings.interactions
    return not are_stumps and (groups is None or bool(groups[:, columns].all(axis=1).any()))


def _candidates(columns: Indices, spread: Spread, settings: BoostSettings) -> Iterator[ColumnPair]:
    """None of them changes with the origin or the unit of a column."""
    described = zip(columns.tolist(), *(field.tolist() for field in spread), strict=True)
    usable = [column for column in described if column[-1] > 0]
    for first, second in combinations(usable, 2):
        pair, floors, lows, centres, (s, t) = zip(first, second, strict=True)
        if not _may_interact(pair, settings):
            continue
        for slope in SLOPES:
            yield ColumnPair(pair, "sum", centres, (s, t / slope))
        yield ColumnPair(pair, "product", lows, (s, t))
        yield ColumnPair(pair, "ratio", floors, (s, t))


def _scores(values: Matrix, gradients: Floats, curvatures: Floats) -> Floats:
    """`_beyond_chance` for equally full bins of each row of values."""
    n_rows = values.shape[1]
    edges = np.sort(values, axis=1)[:, np.arange(1, N_BINS) * n_rows // N_BINS]
    terms = np.hstack([gradients, curvatures]).astype(np.float32)
    above = [(values > edge[:, None]).astype(np.float32) @ terms for edge in edges.T]
    total = np.broadcast_to(terms.sum(axis=0), above[0].shape)
    by_bin = -np.diff(np.array([total, *above, 0 * total], np.float64), axis=0)
    return _beyond_chance(by_bin, gradients, curvatures)


def _beyond_chance(by_bin: Floats, gradients: Floats, curvatures: Floats) -> Floats:
    """How far each candidate's bins explain the gradients, as a z score.

    by_bin[bin, candidate] holds each output's sum G of gradients, then each one's H of curvatures.
    gain = sum over bins and outputs of G^2 / (H + prior) / variance. Without any signal, each term
    is a chi-square variable of one degree, times its shrinkage H / (H + prior).
    """
    gradient_sums, curvature_sums = np.split(by_bin, 2, axis=2)
    with np.errstate(all="ignore"):  # a perfect fit leaves no variance, and no score
        variances = np.sum(gradients**2, axis=0) / curvatures.sum(axis=0)
        padded = curvature_sums + PRIOR_ROWS * curvatures.mean(axis=0)
        gains, shrinkage = gradient_sums**2 / padded / variances, curvature_sums / padded
        excess = np.nansum(gains - shrinkage, axis=(0, 2))
        scores: Floats = excess / np.sqrt(2 * np.nansum(shrinkage**2, axis=(0, 2)))
    return np.nan_to_num(scores)
