import pytest

import pyml
from pyml.tree._binning.bins import Bins


@pytest.fixture
def sparse_bins(monkeypatch):
    """Sparse input takes the sparse path, even where it is small enough for dense bins."""
    monkeypatch.setattr(Bins, "are_sparse", lambda *_: True)
    monkeypatch.setattr(Bins, "stay_sparse", lambda _, table: table.is_sparse)


@pytest.fixture(params=[pyml.RereXGboostRegressor, pyml.RereRandomForestRegressor])
def regressor(request):
    return request.param


@pytest.fixture(params=[pyml.RereXGboost, pyml.RereRandomForest])
def classifier(request):
    return request.param
