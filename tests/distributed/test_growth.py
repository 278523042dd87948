"""The limits on a tree, wide categories and wild rows, where workers pool their histograms."""

import numpy as np
import pytest

import pyml
from tests.distributed.support import both_fits, regression


@pytest.mark.parametrize(
    "options",
    [
        {"max_leaves": 9, "min_samples_leaf": 30, "subsample": 0.6},
        {"interaction_constraints": [[0, 1], [1, 2]], "categorical_features": [0]},
    ],
    ids=["leaves", "interactions"],
)
def test_two_shards_grow_the_trees_of_one(cluster, options):
    X, y = regression()
    X[:, 0] = np.arange(len(y)) % 300
    y = y + 5 * (X[:, 0] % 7 == 0)
    y[5] = 1e10
    model = pyml.RereXGboostRegressor(3, learning_rate=1, **options)
    first, second = both_fits(model, X, y, n_shards=2)
    assert list(map(str, first.trees_)) == list(map(str, second.trees_))
    assert first.trees_[-1].is_leaf.sum() > 5
