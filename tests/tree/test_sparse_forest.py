"""Forests on tables that are mostly zeros, against a search of every cut."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy

from pyml import RereRandomForest, RereRandomForestRegressor

pytestmark = pytest.mark.kernel


def impurity(targets, weights, criterion):
    """Times the weight. Classes are columns of indicators."""
    means = np.average(targets, axis=0, weights=weights)
    if criterion == "entropy":
        return -weights.sum() * xlogy(means, means).sum()
    return weights @ np.square(targets - means).sum(axis=1)


def all_splits(X):
    for column in X.T[np.any(X[0] != X, axis=0)]:
        is_gap = np.isnan(column)
        for value in np.unique(column[~is_gap]):
            yield column > value
            if is_gap.any():
                yield (column > value) | is_gap


def walk(trees, X):
    """The rows of each split of the first tree, and which of them go right."""
    pending = [(0, np.arange(len(X)))]
    while pending:
        number, rows = pending.pop()
        value, rule, left = trees.nodes[number]
        if rule >= 0:
            cells = X[rows, rule >> 2]
            is_right = np.where(np.isnan(cells), rule & 1, cells > value) > 0
            yield rows, is_right
            pending += [(left, rows[~is_right]), (left + 1, rows[is_right])]


@pytest.mark.usefixtures("sparse_bins")
@pytest.mark.parametrize("least", [1, 3])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "one target", "two targets"])
def test_every_split_is_the_best(criterion, least, rng):
    X = rng.integers(-3, 5, (60, 25)) * (rng.random((60, 25)) < 0.12) / 2
    X[rng.random(X.shape) < 0.02] = np.nan
    X[:, 0] = rng.choice([-1, 2, np.nan], 60)  # no zeros
    weights = rng.choice([1.0, 2, 4], 60) if least == 1 else np.ones(60)
    options = {"bootstrap": False, "max_features": None, "min_samples_leaf": least}
    if criterion in ("gini", "entropy"):
        y = rng.integers(4, size=60)
        model, targets = RereRandomForest(1, criterion=criterion, **options), np.eye(4)[y]
    else:
        y = rng.normal(size=(60, 1 + (criterion == "two targets")))
        y /= np.sqrt(np.diag(np.atleast_2d(np.cov(y.T, aweights=weights))))
        model, targets = RereRandomForestRegressor(1, **options), y
    model.fit(sparse.csr_array(X), y.squeeze(), weights)

    def left_over(rows, is_right):
        if min(is_right.sum(), (~is_right).sum()) < least:
            return np.inf
        sides = rows[is_right], rows[~is_right]
        return sum(impurity(targets[side], weights[side], criterion) for side in sides)

    splits = list(walk(model._state.trees, X))
    assert len(splits) > 10
    for rows, is_right in splits:
        best = min(left_over(rows, other) for other in all_splits(X[rows]))
        assert left_over(rows, is_right) == pytest.approx(best, abs=1e-5)


@pytest.fixture
def words(rng):
    """Counts of common and rare words."""
    X = rng.poisson(3 / (np.arange(600) + 5), (1500, 600)).astype(float)
    return X, X[:, ::7] @ rng.normal(size=86)


def test_long_columns_miss_little_gain(words):
    X, y = words
    tree = RereRandomForestRegressor(1, bootstrap=False).fit(sparse.csr_array(X), y)
    shares = []
    for rows, is_right in walk(tree._state.trees, X):
        if len(rows) > 200:
            sides = np.hstack([is_right[:, None], *(X[rows] > count for count in range(6))])
            sizes = sides.sum(axis=0)
            excess = (y[rows] - y[rows].mean()) @ sides
            gains = excess**2 / np.maximum(sizes * (len(rows) - sizes), 1)
            shares.append(gains[0] / gains.max())
    assert len(shares) > 20
    assert min(shares) > 0.9
    assert np.mean(shares) > 0.999


def test_a_wild_target_blurs_no_other(words):
    X, y = words
    y[0] = 1e15
    tree = RereRandomForestRegressor(1, bootstrap=False).fit(sparse.csr_array(X), y)
    assert_allclose(tree.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("forest", [RereRandomForest, RereRandomForestRegressor])
def test_threads_and_forms_give_one_forest(forest, words):
    X, y = words[0], np.sign(words[1])
    first = forest(6, n_jobs=1, max_depth=40).fit(sparse.csr_array(X), y)
    second = forest(6, n_jobs=3, max_depth=40).fit(X, y)
    assert_array_equal(first._state.trees.nodes, second._state.trees.nodes)


def test_tied_features_share_the_splits():
    X = sparse.csr_array(np.kron(np.eye(20), np.ones(10)))
    forest = RereRandomForestRegressor(bootstrap=False).fit(X, np.arange(20) == 0)
    assert forest.feature_importances_[:10].min() > 0.02


def test_a_huge_search_is_refused_at_once():
    with pytest.raises(ValueError, match="Lower max_features"):
        RereRandomForestRegressor().fit(sparse.eye(2_200_000, format="csr"), np.zeros(2_200_000))
