"""Every estimator gives the right answer, or a clear error, on awkward data."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import get_tags

from pyml._data import check_features
from pyml._data.csr import is_canonical
from tests.contract.members import respond

NAMES = list("abcde")


@pytest.mark.parametrize(("dtype", "shift"), [(np.float64, 1e8), (np.float32, 1e4)])
def test_shifted_features(member, dtype, shift):
    if not member.shift_free:
        pytest.skip("the output keeps the origin of the input")
    if member.is_map:
        pytest.skip("tested by the quality of the map, beside its other tests")
    X, y = member.data()
    shifted = (X + shift).astype(dtype)
    assert_allclose(member.output(shifted, y), member.output(shifted - dtype(shift), y), atol=1e-5)


def test_rescaled_features(member):
    if not member.scale_free:
        pytest.skip("its penalty or distance is in the user's units")
    X, y = member.data()
    rescaled = X * [1e-9, 1e-3, 1, 1e4, 1e12]
    assert_allclose(member.output(rescaled, y), member.output(X, y), atol=member.tolerance)


def test_rows_of_weight_zero_are_as_if_dropped(member):
    X, y = member.data()
    wild, weights = X.copy(), np.ones(len(X))
    wild[::3], weights[::3] = 1e30, 0
    kept = weights > 0
    actual = member.output(wild, y, weights, at=X)
    assert_allclose(actual, member.output(X[kept], y[kept], at=X), atol=member.tolerance)


def test_integer_weights_are_as_if_repeated(member, rng):
    if member.samples_rows or member.counts_rows:
        pytest.skip("its rows are drawn or counted; its own tests show what weights do")
    X, y = member.data()
    counts = rng.integers(0, 4, len(X))
    repeated = member.output(X.repeat(counts, axis=0), y.repeat(counts), at=X)
    assert_allclose(member.output(X, y, counts), repeated, atol=member.tolerance)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1] * 100, "negative"),
        ([1, np.nan] * 100, "NaN"),
        ([1, np.inf] * 100, "infinity"),
        ([0] * 200, "zero"),
        ([1] * 199, "199 rows"),
    ],
)
def test_bad_weights(member, weights, cause):
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        member.output(*member.data(), weights)


def test_no_rows_and_bad_targets(member):
    X, y = member.data()
    with pytest.raises(ValueError, match="0 sample"):
        member.output(X[:0], y[:0])
    if get_tags(member.prototype).target_tags.required:
        with pytest.raises(ValueError, match="y has 199 rows"):
            member.output(X, y[1:])
        with pytest.raises(ValueError, match=r"y contains NaN.*row 7"):
            member.output(X, np.where(np.arange(len(y)) == 7, np.nan, y))


@pytest.mark.parametrize(("value", "kind"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_non_finite_features_name_the_column(member, value, kind):
    if member.takes_nan if kind == "NaN" else member.takes_infinity:
        pytest.skip("that is data to this model")
    X, y = member.data()
    bad = X.copy()
    bad[100, 3] = value
    for form, label in (np.asarray, "3"), (sparse.csr_array, "3"), (frame, "'d'"):
        if form is sparse.csr_array and not get_tags(member.prototype).input_tags.sparse:
            continue
        message = f"Column {label} of X contains {kind}, first in row 100"
        with pytest.raises(ValueError, match=message):
            member.output(form(bad), y)
        with pytest.raises(ValueError, match=message):
            member.output(form(X), y, at=form(bad))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["constant", "1", "2", "3", "one column", "duplicates", "one y"])
def test_degenerate_data(member, case):
    X, y = member.data()
    X, y = {
        "constant": (np.full_like(X, 0.1), y),
        "one column": (X[:, :1], y),
        "duplicates": (X[np.arange(200) % 2], y),
        "one y": (X, np.ones_like(y)),
    }.get(case) or (X[: int(case)], y[: int(case)])
    if get_tags(member.prototype).classifier_tags and len(set(y)) == 1:
        with pytest.raises(ValueError, match="one class"):
            member.output(X, y)
    elif len(X) < 4 and getattr(member.prototype, "lambda1", None) == "auto":
        with pytest.raises(ValueError, match="too few to cross-validate"):
            member.output(X, y)
    elif len(X) == 1 and hasattr(member.prototype, "novelty"):
        with pytest.raises(ValueError, match="1 sample"):
            member.output(X, y)
    else:
        assert np.isfinite(member.output(X, y)).all()


def frame(X):
    return pd.DataFrame(X, columns=NAMES)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def unsorted_csr(X):
    flipped = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array(
        (flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape
    )


def wide_index_csr(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "integer": lambda X: X.astype(np.int16),
    "lists": np.ndarray.tolist,
    "CSR": sparse.csr_matrix,
    "CSC": sparse.csc_array,
    "unsorted CSR": unsorted_csr,
    "64-bit CSR": wide_index_csr,
    "pandas": frame,
    "nullable pandas": lambda X: frame(X).convert_dtypes(),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
    "Arrow": lambda X: pa.table(list(X.T), names=NAMES),
}


@pytest.mark.kernel
@pytest.mark.parametrize("form", FORMS)
def test_input_forms(member, form):
    X, y = member.data()
    X = np.round(2 * X)
    given, untouched = FORMS[form](X), FORMS[form](X)
    if sparse.issparse(given) and not get_tags(member.prototype).input_tags.sparse:
        with pytest.raises(ValueError, match="does not take sparse"):
            member.output(given, y)
        return
    assert_allclose(member.output(given, read_only(y)), member.output(X, y), atol=member.tolerance)
    if sparse.issparse(given):
        assert_array_equal([given.data, given.indices], [untouched.data, untouched.indices])
    else:
        assert_array_equal(np.asarray(given), np.asarray(untouched))


def test_boolean_and_memory_mapped(member, tmp_path):
    X, y = member.data()
    assert_array_equal(member.output(X > 0, y), member.output((X > 0).astype(float), y))
    np.save(tmp_path / "X.npy", X)
    assert_array_equal(member.output(np.load(tmp_path / "X.npy", "r"), y), member.output(X, y))


def test_renamed_columns(member):
    X, y = member.data()
    model = member.new().fit(frame(X), y)
    with pytest.raises(ValueError, match="not seen in fit: 'z'; missing: 'e'"):
        respond(model, pd.DataFrame(X, columns=list("abcdz")))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_sparse_indices_are_checked(rng, dtype):
    for _ in range(500):
        starts = np.sort(np.r_[0, rng.integers(0, 5, 4), 4]).astype(dtype)
        X = sparse.csr_array(np.ones((5, 9)))
        X.indptr, X.indices, X.data = starts, rng.integers(0, 9, 4).astype(dtype), np.ones(4)
        is_sorted = all((np.diff(row) > 0).all() for row in np.split(X.indices, starts))
        assert is_canonical(X) == is_sorted
        assert_array_equal(check_features(X)[0].toarray(), X.toarray())
    for index in -1, 9:
        X.indices[2] = index
        with pytest.raises(ValueError, match="ind"):
            check_features(X)
