import numpy as np
import pytest

from pyml._core.simd import dispatch


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=dispatch.available_levels())
def simd_level(request):
    """Run a test at every instruction set that this CPU has."""
    original = dispatch.current_level()
    dispatch.select_level(request.param)
    yield request.param
    dispatch.select_level(original)
