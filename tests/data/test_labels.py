"""Labels of any type that a table can hold."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyml
from pyml._data import encode_labels

GAPPY = pa.array(["a", "b", None, "a"]).dictionary_encode()


@pytest.mark.parametrize(
    "y",
    [
        GAPPY,
        pa.chunked_array([GAPPY]),
        pa.table({"y": GAPPY}),
        pd.Series(GAPPY, dtype=pd.ArrowDtype(GAPPY.type)),
        pl.Series(GAPPY),
        pd.cut([1, 5, 99, 1], [0, 2, 9]),
    ],
)
def test_a_null_is_no_class(y):
    with pytest.raises(ValueError, match=r"no label .* first in row 2"):
        encode_labels(y, 4)


def test_intervals_are_labels_in_their_own_order(rng):
    X = rng.uniform(0, 20, (200, 1))
    y = pd.cut(X[:, 0], [0, 2, 10, 20])
    model = pyml.RereLogisticRegression(0, 1e-4).fit(X, y)
    assert model.classes_.tolist() == y.categories.tolist()
    assert model.score(X, y) == (model.predict(X) == y).mean() > 0.95


def test_decimals_are_numbers():
    assert encode_labels([Decimal(10), Decimal(2)], 2).classes.tolist() == [2, 10]
