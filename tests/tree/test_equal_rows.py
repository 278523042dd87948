"""A forest that merges equal rows learns what it would from the rows themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml import RereRandomForest, RereRandomForestRegressor
from pyml.tree._bagging import equal_rows

pytestmark = pytest.mark.kernel


@pytest.fixture
def merged_and_not(monkeypatch):
    def run(call):
        merged = call()
        monkeypatch.setattr(equal_rows, "MAX_FEATURES", 0)
        return merged, call()

    return run


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_rows_are_equal_only_if_their_targets_are(n_features, rng):
    ranks = rng.integers(0, 3, (900, n_features)).astype(np.uint16)
    targets = rng.integers(0, 2, (900, 2)) * 0.1
    groups, first_rows = equal_rows.find_equal_rows(ranks, targets)
    rows = np.hstack([ranks, targets])
    assert_array_equal(rows[first_rows][groups], rows)
    assert len(first_rows) == len(np.unique(rows, axis=0))
    assert equal_rows.find_equal_rows(ranks, rng.normal(size=(900, 1))) is None


@pytest.mark.parametrize("kind", [RereRandomForest, RereRandomForestRegressor])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 300, "max_features": None}])
def test_merging_changes_no_prediction(kind, is_weighted, settings, merged_and_not, rng):
    X = rng.choice([0, 1, np.nan], (3000, 3))
    y = rng.binomial(2, 0.2 + 0.2 * np.nansum(X, axis=1))
    weights = rng.lognormal(size=3000) if is_weighted else None

    def outputs():
        model = kind(10, **settings).fit(X, y, weights)
        return model.predict_proba(X) if kind is RereRandomForest else model.predict(X)

    assert_allclose(*merged_and_not(outputs), atol=1e-5)


@pytest.mark.parametrize(("effect", "chosen"), [(0.0, 0), (0.15, 1)])
def test_many_levels_are_handicapped_by_the_rows_and_not_the_groups(effect, chosen, rng):
    flag, level = rng.integers(0, 2, 20_000), rng.integers(0, 200, 20_000)
    y = rng.random(20_000) < 0.3 + 0.09 * flag + effect * (level % 2)
    model = RereRandomForest(10, max_depth=1, max_features=None, categorical_features=[1])
    assert model.fit(np.c_[flag, level], y).feature_importances_[chosen] > 0.8
