import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml._linalg.blas import inner_products, pivoted_cholesky

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (5, 3), (64, 64), (65, 64), (400, 330)])
@pytest.mark.parametrize("n_fixed", [0, 2])
def test_pivoted_cholesky_reveals_the_rank(size, rank, n_fixed, rng):
    A = rng.normal(size=(2 * size + 3, rank)) @ rng.normal(size=(rank, size))
    A = np.hstack([A * rng.uniform(0.1, 1, size), rng.normal(size=(len(A), n_fixed))])
    gram = A.T @ A
    factor, serial = gram.copy(), gram.copy()
    found, order, remaining = pivoted_cholesky(factor, size, 1e-8, 3)
    pivoted_cholesky(serial, size, 1e-8, 1)

    assert found == rank
    assert_array_equal(order[size:], np.arange(size, size + n_fixed))
    rows = factor[:rank]
    assert_array_equal(rows, np.triu(serial[:rank]))
    left = gram[np.ix_(order, order)] - rows.T @ rows
    assert_allclose(left[:size], 0, atol=1e-6)
    assert_allclose(left.diagonal()[rank:], remaining, atol=1e-6)


def test_inner_products(rng):
    left, right = rng.normal(size=(7, 30)), rng.normal(size=(300, 30))
    assert_allclose(inner_products(left, right, 2), left @ right.T, atol=1e-12)
