import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml import MeanRangeScaler, TableEncoder, ZScoreScaler
from pyml.datasets import load_concrete, load_iris


@pytest.mark.kernel
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("scaler", "spread"), [(MeanRangeScaler, np.ptp), (ZScoreScaler, np.std)])
def test_formula_and_inverse(scaler, spread, order):
    X = np.asarray(load_concrete().data, order=order)
    model = scaler().fit(X)
    scaled = model.transform(X)
    assert_allclose(scaled, (X - X.mean(axis=0)) / spread(X, axis=0), atol=1e-12)
    assert_allclose(model.inverse_transform(scaled), X, atol=1e-10)


@pytest.mark.parametrize("scaler", [MeanRangeScaler, ZScoreScaler])
def test_constant_columns_become_zero(scaler, rng):
    X = np.full((50, 2), [0.1, 1.7e12 + 0.1])
    assert_array_equal(scaler().fit_transform(X, sample_weight=rng.random(50)), 0)


def test_frames_keep_their_names():
    X, y = load_iris(return_X_y=True, as_frame=True)
    scaled = ZScoreScaler().set_output(transform="pandas").fit_transform(X)
    assert list(scaled.columns) == load_iris().feature_names
    assert y.value_counts().to_dict() == {"setosa": 50, "versicolor": 50, "virginica": 50}


def test_table_encoder():
    frame = pd.DataFrame({"kind": ["a", "b", "a", None, "c"], "size": [1, np.nan, 3, 1, 3]})
    encoder = TableEncoder(max_categories=2).set_output(transform="pandas").fit(frame)
    encoded = encoder.transform(pd.DataFrame({"kind": ["b", "c", "new"], "size": [7, 1, None]}))
    assert encoded.to_dict("list") == {
        "kind=a": [0, 0, 0],
        "kind=b": [1, 0, 0],
        "size": [7, 1, 2],
        "size missing": [0, 0, 1],
    }


def test_table_encoder_keeps_sparse_data_sparse():
    X = np.array([[0, np.nan, 2], [4, 0, 0], [0, 6, 0]])
    encoded = TableEncoder(rescale=True).fit_transform(sparse.csr_array(X))
    assert_allclose(encoded.toarray(), TableEncoder(rescale=True).fit_transform(X))
    assert_allclose(encoded.toarray()[:, 1:3], [[1, 1], [0, 0], [2, 0]])
