"""The order and the limits of growth, against a naive greedy tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.tree.growth.support import Problem

pytestmark = pytest.mark.kernel


@pytest.fixture
def problem(rng):
    X = rng.integers(0, 6, (400, 4)).astype(float)
    signal = X[:, 0] * X[:, 1] / 5 + np.sin(X[:, 2] * X[:, 3])
    return Problem(X, signal - signal.mean() + rng.normal(0, 0.3, 400), rng.uniform(0.1, 1, 400))


def naive_leaves(problem, max_depth, max_leaves=10**6, interactions=None, **limits):
    """Split the leaf with the greatest gain, until none is left or there are enough."""

    def leaf(rows, path):
        groups = np.ones((1, 4), bool) if interactions is None else interactions
        allowed = np.flatnonzero(groups[groups[:, path].all(axis=1)].any(axis=0))
        options = [(*problem.best_cut(rows, [j], **limits), j) for j in allowed]
        gain, right, feature = max(options, key=lambda option: option[0])
        gain = gain if len(path) < max_depth and gain > 0 else np.nan
        return gain, rows, right, [*path, feature]

    leaves = [leaf(np.ones(400, bool), [])]
    while len(leaves) < max_leaves and not np.isnan(gains := [own[0] for own in leaves]).all():
        _, rows, right, path = leaves.pop(np.nanargmax(gains))
        leaves += [leaf(rows & ~right, path), leaf(rows & right, path)]
    return sorted(tuple(np.flatnonzero(rows)) for _, rows, _, _ in leaves)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4},
        {"max_depth": 64, "max_leaves": 2},
        {"max_depth": 64, "max_leaves": 13},
        {"max_depth": 3, "max_leaves": 7},
        {"max_depth": 64, "min_samples_leaf": 23},
        {
            "max_depth": 4,
            "interactions": np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]], bool),
        },
    ],
    ids=lambda settings: ",".join(settings),
)
def test_leaves_are_those_of_a_naive_tree(settings, problem):
    leaves = problem.grow(**settings).leaves
    found = sorted(tuple(np.flatnonzero(leaves == leaf)) for leaf in np.unique(leaves))
    assert found == naive_leaves(problem, **settings)


def test_nodes_are_numbered_level_by_level(problem):
    children = problem.grow(max_depth=64, max_leaves=20).splits["child"]
    assert_array_equal(children, 1 + 2 * np.arange(19))


def test_each_level_of_a_symmetric_tree_makes_the_best_shared_split(problem):
    tree = problem.grow(max_depth=3, symmetric_share=1)
    masks, is_split = problem.rows_by_node(tree), tree.records["child"] > 0
    for depth in range(3):
        nodes = np.flatnonzero(tree.depths == depth)
        assert len(np.unique(tree.records[["feature", "bin"]][nodes[is_split[nodes]]])) == 1
        gains = np.array(
            [[problem.gain(masks[node], right) for node in nodes] for right in problem.cuts()]
        )
        best = gains[np.where(np.isinf(gains), 0, gains).sum(axis=1).argmax()]
        assert tree.records["gain"][nodes] == pytest.approx(best.clip(0), rel=1e-4)


def test_tentative_splits_stay_only_above_a_gain():
    X = np.indices((2, 2, 2)).reshape(3, -1).T.repeat(10, axis=0).astype(float)
    problem = Problem(X, (-1) ** X.sum(axis=1))
    assert len(problem.grow(max_depth=3).splits) == 7
    assert len(problem.grow(max_depth=2).splits) == 0
    assert not problem.grow(max_depth=2).leaves.any()
