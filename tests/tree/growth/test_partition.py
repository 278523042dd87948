"""The rows of each leaf, and its value, against a naive walk down the tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.tree.growth.support import Problem, mixed_problem

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]


def assert_leaves_follow_their_rows(problem, tree, tolerance=1e-5):
    n_train = len(problem.gradients)
    for node, rows in enumerate(problem.rows_by_node(tree)):
        record, train = tree.records[node], rows[:n_train]
        assert record["weight"] == train.sum()
        if not record["child"]:
            assert_array_equal(tree.leaves == node, rows)
            step = -problem.gradients[train].sum() / (problem.hessians[train].sum() + 1)
            assert record["value"] == pytest.approx(step, rel=1e-4, abs=tolerance)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 1},
        {"max_depth": 7, "threads": 3},
        {"subsample": 0.3, "max_thresholds": 32},
        {"subsample": 0.5, "sample_by_gradient": True, "threads": 2},
        {"subsample": 0.5, "symmetric_share": 1, "max_thresholds": 64},
        {"subsample": 0.5, "sample_by_gradient": True, "min_samples_leaf": 9},
        {"subsample": 1e-9},
    ],
    ids=str,
)
def test_training_and_validation_rows_reach_their_leaves(settings, rng):
    problem = mixed_problem(rng, 701, n_validation=150)
    assert_leaves_follow_their_rows(problem, problem.grow(**settings))


def test_rows_in_several_blocks(rng):
    problem = mixed_problem(rng, 33_000, n_validation=1000, n_levels=())
    assert_leaves_follow_their_rows(problem, problem.grow(max_depth=2, subsample=0.5))


@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.7, "sample_by_gradient": True}], ids=str)
def test_a_wild_gradient_leaves_the_others_their_digits(sampling, rng):
    problem = mixed_problem(rng, 700)
    problem.gradients[5] = np.float32(1e11)
    tree = problem.grow(max_depth=5, **sampling)
    assert len(tree.splits) > 15
    assert_leaves_follow_their_rows(problem, tree, tolerance=1e-3)


def test_a_wild_hessian_leaves_the_others_their_digits(rng):
    problem = mixed_problem(rng, 700)
    problem.gradients[5], problem.hessians[5] = 0, np.float32(1e12)
    tree = problem.grow(max_depth=5)
    assert len(tree.splits) > 15
    assert_leaves_follow_their_rows(problem, tree, tolerance=5e-3)


@pytest.mark.parametrize("size", [19, 20])
def test_rows_that_are_left_out_still_count(size):
    flag = np.arange(200.0) < size
    tree = Problem(flag[:, None] * 1.0, flag).grow(subsample=0.5, min_samples_leaf=20)
    assert tree.records["weight"].tolist() == ([200, 180, 20] if size == 20 else [200])


@pytest.mark.parametrize("by_gradient", [False, True])
def test_a_sample_estimates_the_gain_without_bias(by_gradient, rng):
    flag = rng.integers(0, 2, (4000, 1)).astype(float)
    problem = Problem(flag, flag[:, 0] * rng.exponential(size=4000))
    settings = {"max_depth": 1, "subsample": 0.4, "sample_by_gradient": by_gradient}
    gains = [problem.grow(seed, **settings).records["gain"][0] for seed in range(20)]
    whole = problem.grow(max_depth=1).records["gain"][0]
    assert len(set(gains)) == 20
    assert np.mean(gains) == pytest.approx(whole * (1 if by_gradient else 0.4), rel=0.05)
