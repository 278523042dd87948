import pytest

import pyml


@pytest.fixture(params=[pyml.RereXGboostRegressor])
def regressor(request):
    return request.param


@pytest.fixture(params=[pyml.RereXGboost])
def classifier(request):
    return request.param
