import pytest

from tests.distributed.support import local_cluster


@pytest.fixture(scope="package")
def shared_client():
    with local_cluster() as client:
        yield client


@pytest.fixture
def cluster(shared_client):
    """Two worker processes."""
    with shared_client.as_current():
        yield shared_client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    """Run a test with no client, and on the cluster."""
    if request.param == "cluster":
        request.getfixturevalue("cluster")
