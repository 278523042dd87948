import pytest

from tests.contract.members import MEMBERS


@pytest.fixture(params=MEMBERS, ids=str)
def member(request):
    return request.param
