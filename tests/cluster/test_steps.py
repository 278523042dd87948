"""The parts of the k-means engine, each against a plain version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from pyml._distances import Centres, Points
from pyml.cluster._lloyd.drawing import draw_rows
from pyml.cluster._lloyd.gaps import CentreGaps
from pyml.cluster._lloyd.splitting import Splitter
from pyml.cluster._lloyd.steps import Steps
from pyml.cluster._lloyd.swaps import Swaps

pytestmark = pytest.mark.kernel


def inertia_of(X, weights, labels):
    means = [np.average(X[labels == k], 0, weights[labels == k]) for k in np.unique(labels)]
    return weights @ np.square(X - np.array(means)[labels]).sum(axis=1)


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n_columns", [1, 3, 4, 7, 48, 131])
def test_nearest_centres_in_every_layout(dtype, n_columns, rng):
    X = rng.normal(1000, 1, (75, n_columns)).astype(dtype)
    for k in range(1, 16):
        centres, squares = rng.normal(1000, 1, (k, n_columns)), np.empty(len(X))
        true = cdist(X, centres, "sqeuclidean")
        for form in X, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], sparse.csr_array(X):
            labels = Centres(centres, False).nearest(Points(form), 1, squares)
            assert_array_equal(labels, true.argmin(axis=1))
            assert_allclose(squares, true.min(axis=1))


@pytest.mark.parametrize("wild", [0, 1e6, 1e40])
@pytest.mark.parametrize(("n_columns", "k"), [(2, 400), (30, 6), (200, 200)])
def test_an_exact_step_mends_rough_ones(n_columns, k, wild, rng):
    X = rng.normal(size=(8000, min(n_columns, 5))) @ rng.normal(size=(min(n_columns, 5), n_columns))
    X[-1] += wild
    weights = rng.uniform(0.5, 2, len(X))
    steps = Steps(Points(X), weights, X[:k], rng.integers(0, k, len(X), np.int32), 2)
    for exact in False, False, True, True, False, True:
        steps.step(exact)
        if exact:
            assert_array_equal(steps.labels, steps.centres.nearest(Points(X), 1))
    total = weights @ np.square(X - steps.centres.array[steps.labels]).sum(axis=1)
    assert steps.inertia + steps.gain == pytest.approx(total)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_split_gains_what_it_promises(form, rng):
    X = rng.normal(size=(600, 300)) * (rng.random((600, 300)) < 0.05)
    X[:3, 0] += 100
    weights, points = rng.uniform(0.5, 2, 600), Points(form(X))
    labels = np.arange(600, dtype=np.int32) // 200
    means = np.array([np.average(X[labels == k], 0, weights[labels == k]) for k in range(3)])
    splitter = Splitter(points, weights, labels, means, np.bincount(labels, weights), 6, 0, 2)
    promised = splitter.gains.sum()
    splitter.split(np.arange(3), 3)
    after = inertia_of(X, weights, splitter.labels)
    assert inertia_of(X, weights, labels) - after == pytest.approx(promised)
    assert weights @ np.square(X - splitter.means[splitter.labels]).sum(axis=1) == pytest.approx(
        after
    )
    assert np.flatnonzero(splitter.labels == 3).tolist() == [0, 1, 2]


def test_the_cheapest_merges(rng):
    means, masses = rng.normal(size=(40, 5)), rng.lognormal(0, 2, 40)
    ward = cdist(means, means, "sqeuclidean") / np.add.outer(1 / masses, 1 / masses)
    np.fill_diagonal(ward, np.inf)
    heirs, costs = CentreGaps(Centres(means, False), 2).cheapest_merges(means, masses)
    assert_array_equal(heirs[0], ward.argmin(axis=1))
    assert_allclose(costs[0], ward.min(axis=1))
    assert_allclose(costs[1], np.where(masses > 20 * masses[:, None], ward, np.inf).min(axis=1))


def test_one_round_trades_all_the_outliers_of_a_cluster(rng):
    """Four mild outliers have centres, while four wild ones share the bulk's."""
    X = np.vstack([20 * np.eye(8)[:4], 100 * np.eye(8)[4:], rng.normal(0, 0.1, (200, 8))])
    steps = Steps(Points(X), None, np.vstack([X[:4], np.zeros(8)]), None, 1)
    splitter = Splitter(Points(X), np.ones(208), steps.labels, steps.means, steps.masses, 5, 0, 1)
    swaps = Swaps(
        splitter, *CentreGaps(steps.centres, 1).cheapest_merges(steps.means, steps.masses)
    )
    assert swaps.choose(0, 0)
    labels = swaps.outcome()[1]
    assert_array_equal(np.sort(labels[4:8]), range(4))
    assert_array_equal(np.delete(labels, range(4, 8)), 4)


def test_rows_are_drawn_at_their_chances(rng):
    weights, squares = rng.random(200_000), rng.exponential(size=200_000)
    arguments = rng.integers(0, 3, 200_000, np.int32), 3, weights, squares, 0.01, 0.02, 0.2, 0
    rows, importance, masses, _ = draw_rows(*arguments, 3)
    expected = 0.01 + weights * (0.02 + 0.2 * squares)
    assert_allclose(importance, expected[rows])
    assert np.sum(1 / np.minimum(importance, 1)) == pytest.approx(200_000, rel=0.04)
    assert_allclose(masses, np.bincount(arguments[0], weights * (expected < 1)))
    assert_array_equal(rows, draw_rows(*arguments, 1)[0])
