"""Histograms against NumPy's, and shards that pool them against a single grower."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.tree.growth.support import Problem, Tree, mixed_problem

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]


@pytest.mark.parametrize("n_columns", [*range(1, 9), 16, 37])
@pytest.mark.parametrize(
    ("form", "threads"), [(np.asarray, 1), (np.asarray, 2), (sparse.csr_array, 2)]
)
@pytest.mark.usefixtures("sparse_bins")
def test_the_root_histogram_is_the_running_sum_of_cells(n_columns, form, threads, rng):
    X = rng.normal(size=(600, n_columns)) * (rng.random((600, n_columns)) < 0.7)
    X[::9, 0], X[:, -1] = np.nan, rng.integers(0, 400, 600)
    g, h = rng.integers(-99, 100, 600), rng.integers(1, 100, 600)
    problem = Problem(X, g, h, {n_columns - 1: 400} if form is np.asarray else {}, form)
    g, h = (values << 30 - int(np.abs(values).sum()).bit_length() for values in (g, h))
    g, h, expected = g[100:350], h[100:350], []
    for bins, count in zip(problem.binned.T, problem.bins.counts, strict=True):
        histogram = np.zeros(-(-count // 8) * 8, np.int64)
        np.add.at(histogram, bins[100:350], (g << 32) + h)
        expected.append(histogram.cumsum())
    sums = next(problem.shard(100, 350, threads=threads)[1])
    assert_array_equal(sums[2:6], [g @ g, g @ h, h @ h, abs(g).sum()])
    assert_array_equal(sums[10:], np.concatenate(expected))


SETTINGS = [
    {},
    {"max_depth": 9, "subsample": 0.6, "colsample": 0.7},
    {"max_depth": 30, "max_leaves": 12, "min_samples_leaf": 25},
    {"subsample": 0.5, "sample_by_gradient": True, "max_thresholds": 32},
    {"subsample": 0.5, "min_samples_leaf": 10},
    {"symmetric_share": 1, "max_thresholds": 100},
    {"interactions": np.array([[1, 1, 0, 0, 0, 1, 0], [0, 1, 1, 1, 1, 0, 1]], bool)},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: ",".join(settings))
@pytest.mark.parametrize("wild", [1, 1e10])
def test_shards_and_threads_grow_the_same_tree(settings, wild, rng):
    problem = mixed_problem(rng, 900)
    problem.gradients[5] *= wild
    growers, steps = zip(
        problem.shard(0, 333, **settings),
        problem.shard(333, 900, threads=2, **settings),
        strict=True,
    )
    total = None
    while parts := [part for step in steps if (part := advance(step, total)) is not None]:
        total = sum(parts)
    whole = problem.grow(**settings)
    assert len(whole.splits) > 5
    for other in *map(Tree.of, growers), problem.grow(threads=3, **settings):
        assert other.records.tobytes() == whole.records.tobytes()
        assert_array_equal(other.level_sets, whole.level_sets)


def advance(steps, total):
    try:
        return steps.send(total)
    except StopIteration:
        return None


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: ",".join(settings))
@pytest.mark.usefixtures("sparse_bins")
def test_sparse_rows_grow_the_same_tree(settings):
    dense, stored = (
        mixed_problem(np.random.default_rng(0), 900, n_levels=(), form=form).grow(**settings)
        for form in (np.asarray, sparse.csr_array)
    )
    assert stored.records.tobytes() == dense.records.tobytes()
