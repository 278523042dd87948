import pytest

from pyml import RereTSNE, RereUMAP


@pytest.fixture(params=[RereTSNE, RereUMAP])
def kind(request):
    return request.param
