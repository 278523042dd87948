import pytest

import pyml


@pytest.fixture(params=[pyml.RereXGboostRegressor, pyml.RereRandomForestRegressor])
def regressor(request):
    return request.param


@pytest.fixture(params=[pyml.RereXGboost, pyml.RereRandomForest])
def classifier(request):
    return request.param
