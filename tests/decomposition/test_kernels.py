"""The products from strips and the eigensolver, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml._linalg.strips import row_products, strip_covariance, strip_product
from pyml.decomposition._sparse_product import transposed
from pyml.decomposition._subspaces import leading_eigenpairs

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
}
TOLERANCES = {np.float32: 2e-6, np.float64: 1e-13}


@pytest.mark.parametrize("shape", [(1, 1), (301, 7), (1500, 53), (531, 310)])
@pytest.mark.parametrize(
    ("dtype", "rounded"), [(np.float64, False), (np.float32, False), (np.float32, True)]
)
def test_covariance(rng, shape, dtype, rounded):
    X = (rng.normal(size=shape) ** 3 * np.logspace(-9, 9, shape[1])).astype(dtype)
    X[:, 1:2], X[:, 2:3], X[77:78, 3:4] = 0, X[:, 2:3] > 0, 1e6
    shift, weights = X[0].astype(float), rng.random(shape[0])
    mean, exact = np.average(X - shift, 0, weights), np.cov(X.T, aweights=weights, bias=True)
    norms = np.sqrt(np.average((X - shift) ** 2, 0, weights)) + 1e-100
    found = [
        strip_covariance(layout(X), shift, np.sqrt(weights), weights.sum(), rounded, threads)
        for threads, layout in enumerate(LAYOUTS.values(), 1)
    ]
    assert np.abs((found[0][0] - mean) / norms).max() < TOLERANCES[dtype]
    errors = np.abs((found[0][1] - exact) / norms / norms[:, None])
    assert errors.max() < (3e-4 if rounded else 2 * TOLERANCES[dtype])
    for _, matrix in found[1:]:
        assert_array_equal(matrix, found[0][1])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("shape", "count"), [((1, 1), 1), ((101, 3), 15), ((67, 531), 103)])
def test_products(rng, layout, dtype, shape, count):
    X, vectors = LAYOUTS[layout](rng.random(shape, dtype)), rng.random((count, shape[1]), dtype)
    bias, close = rng.random(count), {"atol": TOLERANCES[dtype] * shape[1], "rtol": 0}
    row, column = X[0].astype(float), X[:, :1].astype(float)
    for shift in row, column:
        found, is_finite = strip_product(X, vectors, 2, shift, bias)
        assert is_finite
        assert_allclose(found, (X - shift) @ vectors.T + bias, **close)
    assert_array_equal(strip_product(X[-1:], vectors, 1, column[-1:], bias)[0], found[-1:])
    assert_allclose(row_products(X, row, 2), (X - row) @ (X - row).T, **close)
    X[-1, -1] = np.inf
    assert not strip_product(X, vectors, 2)[1]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("density", [0, 0.3])
def test_transposition(rng, dtype, density):
    X = rng.random((2000, 90), dtype) * (rng.random((2000, 90)) < density)
    found = transposed(sparse.csr_array(X), 3)
    assert found.has_sorted_indices
    assert_array_equal(found.toarray(), X.T)


SPECTRA = {
    "flat": np.linspace(2, 1, 90),
    "falling": 0.8 ** np.arange(90),
    "close pairs": np.linspace(2, 1, 45).repeat(2) - np.tile([0, 1e-8], 45),
    "ties": np.linspace(2, 1, 9).repeat(10),
    "zero": np.zeros(90),
}


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("count", [1, 37, 90])
@pytest.mark.parametrize("is_diagonal", [False, True])
def test_eigenpairs(rng, spectrum, count, is_diagonal):
    basis = rng.permutation(np.eye(90)) if is_diagonal else np.linalg.qr(rng.random((90, 90)))[0]
    matrix = basis * SPECTRA[spectrum] @ basis.T
    values, vectors = leading_eigenpairs(np.triu(matrix), count, 2)
    assert_allclose(values, SPECTRA[spectrum][:count], atol=1e-13)
    assert_allclose(vectors @ matrix, values[:, None] * vectors, atol=1e-13)
    assert_allclose(vectors @ vectors.T, np.eye(count), atol=1e-12)
