"""The k-d tree finds what comparing all pairs finds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from pyml._distances import Points
from pyml._neighbors.kd import KDTree, tree_order

pytestmark = pytest.mark.kernel

SHAPES = {
    "one column": lambda rng: rng.normal(size=(300, 1)),
    "full leaves": lambda rng: rng.normal(size=(256, 3)).astype(np.float32),
    "one leaf": lambda rng: rng.normal(size=(9, 2)),
    "ties": lambda rng: rng.integers(0, 6, (500, 4)).astype(float),
    "far groups": lambda rng: rng.normal(size=(400, 2)) + 1e9 * rng.integers(0, 3, (400, 1)),
    "one wild value": lambda rng: np.r_[rng.normal(size=(300, 7)), np.full((1, 7), 1e30)],
}


def nobody(n_rows):
    return np.full(n_rows, -1, np.int32)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("shape", SHAPES)
def test_against_all_pairs(rng, simd_level, shape, metric):
    X = SHAPES[shape](rng)
    order = tree_order(Points(X), 2)
    assert_array_equal(np.sort(order), np.arange(len(X)))
    X, own = X[order], np.arange(len(X), dtype=np.int32)
    tree, new = KDTree(X, 2.0, metric == "cityblock", 2), SHAPES[shape](rng)
    for queries, excluded in (X, own), (new, nobody(len(new))):
        expected = np.where(own == excluded[:, None], np.inf, cdist(queries, X, metric) / 2)
        for k in 1, min(40, len(X) - 1):
            rows, distances = tree.search(Points(queries), excluded, k, 2)
            assert_allclose(distances, np.sort(expected)[:, :k], rtol=1e-6)
            assert_allclose(np.take_along_axis(expected, rows, 1), distances, rtol=1e-6)
            assert (np.diff(np.sort(rows)) > 0).all()


def test_ties_go_to_the_first_row_in_any_batch_and_order(rng):
    X = rng.integers(0, 9, (2000, 3)) / 10
    expected = np.argsort(cdist(X[:200], X).round(9), axis=1, kind="stable")[:, :12]
    tree = KDTree(X, 1.0, False, 1)
    assert_array_equal(tree.search(Points(X[:200]), nobody(200), 12, 3)[0], expected)
    assert_array_equal(tree.search(Points(X[7:8]), nobody(1), 12, 1)[0], expected[7:8])


def test_the_order_cuts_the_widest_column_first(rng):
    X = 1e8 + rng.random((1024, 3)) * [1, 100, 1]
    widest = X[tree_order(Points(X), 1), 1]
    assert widest[:512].max() < widest[512:].min() + 1e-3
