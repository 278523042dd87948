"""However a table's bins are laid out, they give the same trees."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pyml import RereXGboostRegressor
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.growth import packing

pytestmark = pytest.mark.kernel


def nodes(X, y, **options):
    model = RereXGboostRegressor(8, learning_rate=0.3, colsample_bytree=0.5, **options)
    return model.fit(X, y)._state.trees.nodes


def test_flags_share_a_byte_unless_the_rows_are_few(rng):
    flags, counts = rng.integers(1, 3, (9, 20_000), np.uint8), np.full(9, 3)
    assert packing.pack_features(flags, counts).starts.tolist() == [0, 8, 9]
    assert packing.pack_features(flags[:, :300], counts).starts.tolist() == [0, 2, 4, 6, 8, 9]


def test_packed_features(monkeypatch, rng):
    X = rng.integers([2, 2, 3, 200, 5, 2, 16, 400, 7, 1, 16, 2], size=(2000, 12)).astype(float)
    X[:, [1, 4, 9]] += rng.choice([0, np.nan], (2000, 3))
    y = np.sin(np.nan_to_num(X, nan=-1)).sum(axis=1)
    options = {"categorical_features": [4, 7], "min_samples_leaf": 3}
    monkeypatch.setattr(packing, "ROWS_PER_VALUE", 1)
    packed = nodes(X, y, **options)
    monkeypatch.setattr(packing, "ROWS_PER_VALUE", 10**6)
    assert_array_equal(packed, nodes(X, y, **options))


def test_an_array_that_is_mostly_zeros(monkeypatch, rng):
    X = rng.normal(size=(500, 200)) * (rng.random((500, 200)) < 0.04)
    y = X[:, :30].sum(axis=1)
    listed = nodes(X, y)
    monkeypatch.setattr(Bins, "are_sparse", lambda *_: False)
    assert_array_equal(listed, nodes(X, y))
