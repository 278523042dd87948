"""Every pass over a design matrix against its NumPy twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml._core.sparsity import sparse_difference
from pyml._linalg import DenseDesign, make_design

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]

SHAPES = [(1, 1), (3, 7), (130, 8), (257, 33), (2500, 101), (300, 300), (20, 1100), (700, 600)]
FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "sparse": sparse.csr_array,
}


@pytest.fixture(params=SHAPES, ids=str)
def shape(request):
    return request.param


@pytest.fixture(params=[(form, dtype) for form in FORMS for dtype in ("f4", "f8")], ids=str)
def case(request, shape, rng):
    form, dtype = request.param
    X = (rng.normal(size=shape) * (rng.random(shape) < 0.3)).astype(dtype)
    shift = rng.normal(size=shape[1]) * (np.arange(shape[1]) % 5 == 0)
    return make_design(FORMS[form](X), 2, shift), X - shift


def test_products(case, rng):
    design, A = case
    for n_outputs in (1, 7):
        coef, bias = rng.normal(size=(n_outputs, A.shape[1])), rng.normal(size=n_outputs)
        factors = rng.normal(size=(len(A), n_outputs))
        assert_allclose(design.product(coef, bias), A @ coef.T + bias, atol=1e-11)
        assert_allclose(design.transposed_product(factors), factors.T @ A, atol=1e-11)


def test_statistics(case, rng):
    design, A = case
    weights, Y = rng.integers(1, 4, len(A)).astype(float), rng.normal(size=(len(A), 3))
    weights[1::4] = 0
    B = np.column_stack([A, Y, np.ones(len(A))])
    assert_allclose(design.gram(weights, DenseDesign(Y, 2)), B.T * weights @ B, atol=1e-9)
    assert_allclose(design.gram(None)[:-1, :-1], A.T @ A, atol=1e-9)
    sums, squares, low, high = design.column_sums(weights)
    assert_allclose([sums, squares], [weights @ A, weights @ A**2], atol=1e-9)
    if isinstance(design, DenseDesign):
        assert_array_equal([low, high], [A[weights > 0].min(0), A[weights > 0].max(0)])
    columns = np.arange(0, A.shape[1], 3)
    assert_allclose(design.take_rows(slice(0, 50)).dense_columns(columns), A[:50, columns].T)


def test_layout_and_threads_do_not_change_a_bit(rng):
    for X in rng.normal(size=(9000, 37)), rng.normal(size=(600, 1100)):
        factors = rng.normal(size=(len(X), 2))
        results = [
            (design.gram(None), design.transposed_product(factors), design.column_sums(None))
            for design in (DenseDesign(X, 1), DenseDesign(X, 3), DenseDesign(X.copy("F"), 8))
        ]
        for other in results[1:]:
            for expected, actual in zip(results[0], other, strict=True):
                assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [*SHAPES, (129, 3), (9, 6200)], ids=str)
def test_scores_read_in_place_have_the_bits_of_packed_ones(rng, shape, dtype):
    X, shift = rng.normal(size=shape).astype(dtype), rng.normal(size=shape[1])
    coef, bias = rng.normal(size=(2, shape[1])), rng.normal(size=2)
    packed = DenseDesign(X, 2, shift).product(coef, bias)[:, :1]
    for rows in X, X.copy("F"), X[::-1].copy()[::-1], np.repeat(X, 2, axis=1)[:, ::2]:
        assert_array_equal(DenseDesign(rows, 2, shift).product(coef[:1], bias[:1]), packed)


@pytest.mark.parametrize("form", ["C", "F", "reversed"])
@pytest.mark.parametrize("share", [0, 0.1])
def test_the_sparse_difference_from_a_usual_row(rng, shape, form, share):
    usual = rng.normal(size=shape[1]).astype("f4")
    X = np.where(rng.random(shape) < share, rng.normal(size=shape).astype("f4"), usual)
    difference = sparse_difference(FORMS[form](X), usual.astype(float), 2)
    assert difference.has_canonical_format
    assert difference.nnz == np.count_nonzero(usual != X)
    assert_array_equal(difference.toarray(), X.astype(float) - usual)
