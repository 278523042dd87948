"""Scalers, least squares, PCA and SVD on blocks equal their fits in memory."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import pyml
from tests.distributed.support import (
    assert_close,
    awkward_weights,
    blocked,
    both_fits,
    regression,
)

LINEAR = "coef_ intercept_ loss_ r2_score_"
AXES = "components_ singular_values_ explained_variance_ explained_variance_ratio_ mean_"
MODELS = [
    (pyml.ZScoreScaler(), "mean_ scale_"),
    (pyml.MeanRangeScaler(), "mean_ scale_"),
    (pyml.RereLinearRegression(), LINEAR),
    (pyml.RereRidge(penalize_intercept=True), LINEAR),
    (pyml.RereLasso(0.5), LINEAR),
    (pyml.RereLinearRegression(0.1, 0.1, fit_intercept=False), LINEAR),
    (pyml.RerePCA(0.9, whiten=True), AXES),
    (pyml.RereSVD(3), AXES),
]


@pytest.mark.parametrize(("model", "names"), MODELS, ids=str)
@pytest.mark.parametrize("weights", [None, awkward_weights()], ids=["plain", "weighted"])
def test_equals_the_fit_in_memory(cluster, model, names, weights):
    assert_close(*both_fits(model, *regression(), weights), names, 1e-10)


@pytest.mark.parametrize(("model", "names"), [MODELS[i] for i in (0, 1, 2, 6)], ids=str)
def test_far_offsets_a_constant_and_wild_rows_of_weight_zero(model, names):
    (X, y), weights = regression(), awkward_weights()
    X += 1e8
    X[:, 2] = 1.7e12 + 0.1
    X[weights == 0] = 1e30
    assert_close(*both_fits(model, X, y, weights, (100,) * 12), names, 1e-9)


@pytest.mark.parametrize(("model", "names"), [MODELS[i] for i in (1, 2, 7)], ids=str)
def test_sparse_blocks(model, names):
    X, y = regression()
    X[X < 1] = 0
    fitted = pyml.distributed.fit(clone(model), blocked(X).map_blocks(sparse.csr_array), y)
    assert_close(fitted, clone(model).fit(X, y), names, 1e-10)


def test_many_blocks_merge_in_a_tree(scheduler):
    assert_close(*both_fits(pyml.RereRidge(), *regression(), sizes=(40,) * 30), LINEAR, 1e-10)


def test_pca_of_wide_blocks_finds_strong_components():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2)) @ rng.normal(size=(2, 2100)) + 0.01 * rng.normal(size=(90, 2100))
    assert_close(*both_fits(pyml.RerePCA(2), X, sizes=(40, 0, 1, 49)), AXES, 1e-6)


def test_dependent_columns_share_their_weight():
    x = np.random.default_rng(0).normal(size=(300, 1))
    model = pyml.distributed.fit(
        pyml.RereLinearRegression(), da.from_array(x[:, [0, 0]], 70), 2 * x
    )
    np.testing.assert_allclose(model.coef_, [[1, 1]])


def test_the_result_is_an_ordinary_model():
    X, y = regression()
    on_blocks, in_memory = both_fits(pyml.RereLinearRegression(), X, y)
    assert str(on_blocks.summary()) == str(in_memory.summary())
    assert_close(
        on_blocks.partial_fit(X[:9], y[:9]), in_memory.partial_fit(X[:9], y[:9]), LINEAR, 1e-10
    )


def test_a_custom_loss_is_refused_by_name():
    class Absolute:
        value = gradient = staticmethod(np.subtract)

    with pytest.raises(ValueError, match="leave loss at None"):
        both_fits(pyml.RereLinearRegression(loss=Absolute()), *regression())


@pytest.mark.parametrize("model", [pyml.RerePCA(3), pyml.RereSVD(3)], ids=str)
def test_large_float32_arrays_are_rounded_as_in_memory(model, monkeypatch):
    X = (regression(10_000, 130)[0] * 0.9 ** np.arange(130) + 0.5).astype(np.float32)
    exact = clone(model).fit(X.astype(float))
    with monkeypatch.context() as patch:
        patch.delattr("pyml.decomposition._methods._by_gram")
        assert_close(both_fits(model, X, sizes=(4000, 0, 1, 5999))[0], exact, AXES, 1e-4)
    X[5000, 3] = np.nan
    with pytest.raises(ValueError, match="Column 3 of X contains NaN"):
        pyml.distributed.fit(model, da.from_array(X, 3000))
