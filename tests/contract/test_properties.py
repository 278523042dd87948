"""On random awkward tables, every estimator gives a finite answer or says what is wrong.

PYML_TRIALS raises the number of tables.
"""

import gc
import os
import sys
import traceback
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier

import pyml
from tests.contract.members import respond

TRIALS = int(os.environ.get("PYML_TRIALS", "8"))

COLUMNS = [
    lambda x, earlier: x,
    lambda x, earlier: x > 0,
    lambda x, earlier: np.round(2 * x),
    lambda x, earlier: np.full(len(x), x[0]),
    lambda x, earlier: x * (x > 1.5),
    lambda x, earlier: x**9,
    lambda x, earlier: x + 1.7e9,
    lambda x, earlier: x * 1e15,
    lambda x, earlier: x * 1e-15,
    lambda x, earlier: earlier,
    lambda x, earlier: -0.0 * x,
]
EXTREMES = [1e308, -1e308, 1e160, 1e130, 3e38, 1e-40, 1e-130, 1e-200, 5e-324]
LAYOUTS = [
    np.asfortranarray,
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    lambda X: X.repeat(2, axis=1)[:, ::2],
]


def random_table(rng):
    n_rows, n_columns = int(2 ** rng.uniform(0, 8.3)), int(2 ** rng.uniform(0, 5.3))
    X, kinds = np.zeros((n_rows, n_columns)), rng.choice(len(COLUMNS), rng.integers(1, 5))
    for j in range(n_columns):
        X[:, j] = COLUMNS[rng.choice(kinds)](rng.normal(size=n_rows), X[:, j - 1])
    is_extreme = rng.random() < 0.3
    if is_extreme:
        rows = rng.random(n_rows) < rng.choice([0.02, 0.5, 1])
        X[rows, rng.integers(n_columns)] = rng.choice(EXTREMES) * rng.uniform(-1, 1, rows.sum())
    with np.errstate(over="ignore"):
        return X.astype(rng.choice([np.float32, np.float64])), is_extreme


def outcome(member, X, y, weights):
    """The model and its output, or two Nones after an error that pyml itself raised."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", RuntimeWarning)
            options = {} if weights is None else {"sample_weight": weights}
            model = member.new().fit(X, y, **options)
            return model, respond(model, X)
    except ValueError as error:
        origin = traceback.extract_tb(error.__traceback__)[-1].filename
        if f"pyml{os.sep}" not in origin:
            raise
        return None, None


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(TRIALS))
def test_random_tables(member, seed, tmp_path):
    rng = np.random.default_rng([seed, *str(member).encode()])
    X, is_extreme = random_table(rng)
    y = rng.normal(size=len(X)) * rng.choice([1, 1e-12, 1e12]) + rng.choice([0, 0, 1e9])
    if is_classifier(member.prototype):
        y = rng.integers(0, rng.choice([2, 3, 9]), len(X))
    weights = rng.choice([0, 0.5, 1, 1e4], len(X)) * rng.choice([1, 1e-8, 1e8])
    weights = weights if rng.random() < 0.4 and weights.any() and not member.needs_rows else None
    untouched = X.copy()
    model, output = outcome(member, X, y, weights)
    assert_array_equal(X, untouched)
    if output is None:
        n_counted = len(X) if weights is None else np.count_nonzero(weights)
        assert is_extreme or n_counted < 20, "an ordinary table was refused"
        return
    assert len(output) == len(X)
    assert np.isfinite(output).all()
    other = outcome(member, LAYOUTS[seed % len(LAYOUTS)](X), y, weights)[1]
    assert_allclose(other, output, rtol=1e-6, atol=1e-6 * np.abs(output).max())
    from_sparse = outcome(member, sparse.csr_array(X), y, weights)[1]
    assert from_sparse is None or np.isfinite(from_sparse).all()
    pyml.save(model, tmp_path / "model", include_data=member.needs_rows)
    assert_array_equal(respond(pyml.load(tmp_path / "model"), X), output)


@pytest.mark.skipif("PYML_TRIALS" not in os.environ, reason="takes minutes; set PYML_TRIALS")
def test_a_thousand_fits_leak_nothing(member):
    """Every buffer is a NumPy array, and so has a block of Python's."""
    X, y = member.data(40, 3)
    blocks = []
    for count in 200, 1000:
        for _ in range(count):
            respond(member.new().fit(X, y), X)
        gc.collect()
        sys._clear_type_cache()
        blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 300
