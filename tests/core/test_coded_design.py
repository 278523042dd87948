"""The kernels for coded matrices, against NumPy on the matrix in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml._linalg import CodedMatrix, DenseDesign, make_design, stack_rows
from pyml._linalg.coded_matrix import code_type


def random_matrix(rng, n_rows, n_numbers, level_counts, dtype=np.float64):
    """With the numbers after the first category, and some rows that hold no level."""
    width = n_numbers + sum(level_counts)
    full, codes, start = np.zeros((n_rows, width + 1)), [], 0
    for count in level_counts:
        drawn = rng.integers(-1, count, n_rows)
        codes.append(np.where(drawn < 0, width, start + drawn))
        full[np.arange(n_rows), codes[-1]] = 1
        start += count + n_numbers * (start == 0)
    numbers = rng.normal(size=(n_rows, n_numbers)).astype(dtype)
    positions = level_counts[0] + np.arange(n_numbers)
    full[:, positions] = numbers
    codes = np.array(codes, code_type(width)).T.copy()
    return CodedMatrix(numbers, positions, codes, width), full[:, :-1]


@pytest.mark.parametrize("n_numbers", [0, 3, 40])
@pytest.mark.parametrize("level_counts", [[8], [3, 1, 17]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_product_is_numpys(n_numbers, level_counts, dtype, rng, simd_level):
    matrix, full = random_matrix(rng, 333, n_numbers, level_counts, dtype)
    assert_array_equal(matrix.toarray(), full)
    assert_array_equal(matrix.tocsr().toarray(), full)
    shift = np.zeros(matrix.n_columns)
    shift[[1, *matrix.positions]] = 0.75
    design, A = make_design(matrix, 2, shift), full - shift
    coef, factors = rng.normal(size=(3, A.shape[1])), rng.normal(size=(333, 3))
    assert_allclose(design.product(coef, np.ones(3)), A @ coef.T + 1, atol=1e-12)
    assert_allclose(design.transposed_product(factors), factors.T @ A, atol=1e-11)

    weights = rng.uniform(size=333)
    expected = weights @ A, weights @ A**2, A.min(axis=0), A.max(axis=0)
    assert_allclose(design.column_sums(weights), expected, atol=1e-11)
    B = np.column_stack([A, factors, np.ones(333)])
    assert_allclose(design.gram(weights, DenseDesign(factors, 1)), B.T * weights @ B, atol=1e-11)
    assert_allclose(design.gram(None)[:-1, :-1], A.T @ A, atol=1e-11)

    rows, columns = np.array([7, 2, 7]), np.array([1, 2, 4, 7])
    part = design.take_rows(rows).take_columns(columns)
    assert_allclose(part.dense_columns(np.array([3, 0])), A[rows][:, [7, 1]].T)


def test_more_columns_than_short_codes_can_count(rng):
    matrix, full = random_matrix(rng, 20, 2, [70_000, 3])
    design, coef = make_design(matrix, 1), rng.normal(size=(1, matrix.n_columns))
    assert_allclose(design.product(coef, np.zeros(1)), full @ coef.T)
    assert_allclose(design.transposed_product(np.ones((20, 1)))[0], full.sum(axis=0))


def test_the_bits_do_not_depend_on_the_threads(rng):
    matrix, _ = random_matrix(rng, 1000, 3, [3, 30, 9, 5])
    matrix, weights = stack_rows([matrix] * 200), rng.uniform(size=200_000)
    one, three = (make_design(matrix, threads) for threads in (1, 3))
    assert_array_equal(one.gram(weights), three.gram(weights))
    assert_array_equal(*(design.transposed_product(weights[:, None]) for design in (one, three)))
