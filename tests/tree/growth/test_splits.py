"""The split of a single node against a search of all that are possible."""

from itertools import combinations
from math import comb, log2

import numpy as np
import pytest

from tests.tree.growth.support import Problem

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_child_weight": 50},
        {"min_samples_leaf": 90},
        {"reg_alpha": 3, "reg_lambda": 20},
        {"directions": np.int8([1])},
        {"directions": np.int8([-1]), "min_samples_leaf": 40},
    ],
    ids=str,
)
@pytest.mark.parametrize(("n_values", "gaps"), [(1, 0.3), (2, 0), (20, 0.2), (10**6, 0.1)])
def test_threshold(settings, n_values, gaps, rng):
    x = np.where(rng.random(300) < gaps, np.nan, rng.integers(0, n_values, 300))
    problem = Problem(x[:, None], rng.normal(size=300), rng.uniform(0.1, 1, 300))
    tree, every_row = problem.grow(max_depth=1, **settings), np.ones(300, bool)
    best = max(problem.best_cut(every_row, **settings)[0], 0)
    assert tree.records["gain"][0] == pytest.approx(best, rel=1e-4)
    assert best == 0 or problem.gain(every_row, tree.leaves == 2, **settings) == pytest.approx(best)


def test_a_threshold_lies_midway_between_the_rows_of_its_node():
    x = np.arange(100.0)
    inner = (x >= 30) & (x < 70)
    problem = Problem(np.column_stack([inner, x]), np.where(inner, 9, np.sign(x - 50)))
    assert problem.grow(max_depth=2).splits["bin"][1] == 50


@pytest.mark.parametrize(("max_thresholds", "stride"), [(255, 1), (100, 2), (50, 4), (2, 8)])
def test_each_tree_tries_its_own_few_thresholds(max_thresholds, stride):
    x = np.arange(200.0)
    problem = Problem(x[:, None], np.sign(x - 99.5))
    settings = {"max_depth": 1, "max_thresholds": max_thresholds}
    found = {problem.grow(seed, **settings).splits["bin"][0] for seed in range(40)}
    assert {last % stride for last in found} == set(range(stride))
    assert max(abs(last - 100) for last in found) == stride // 2


def test_the_best_subset_of_levels(rng):
    levels = np.arange(800) % 8
    problem = Problem(levels[:, None] * 1.0, rng.normal(size=8)[levels], n_levels={0: 8})
    every_row = np.ones(800, bool)
    subsets = [subset for size in range(1, 5) for subset in combinations(range(8), size)]
    best = max(problem.gain(every_row, np.isin(levels, subset)) for subset in subsets)
    assert problem.gain(every_row, problem.grow(max_depth=1).leaves == 2) == pytest.approx(best)


@pytest.mark.parametrize("n_levels", [10, 100, 200, 3000])
def test_a_subset_pays_for_its_bits_at_the_noise_within_levels(n_levels, rng):
    levels = np.arange(30 * n_levels) % n_levels
    is_high = rng.permutation(n_levels) < 0.4 * n_levels
    noise = rng.normal(0, 0.5, (30, n_levels))
    noise = (noise - noise.mean(axis=0)).ravel()
    problem = Problem(levels[:, None] * 1.0, is_high[levels] + noise, n_levels={0: n_levels})
    tree = problem.grow(max_depth=1)
    assert len(np.unique((tree.leaves == 2) ^ is_high[levels])) == 1
    penalty = problem.gain(levels >= 0, is_high[levels]) - tree.records["gain"][0]
    bits = log2(comb(n_levels, int(is_high.sum()))) - 3
    assert penalty == pytest.approx(bits * noise.var() * 30 / 29, rel=0.05)
