"""What users of PCA and SVD see."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from pyml import RerePCA, RereSVD
from pyml.datasets import load_iris


def test_iris_has_its_known_variances():
    model = RerePCA().fit(load_iris(return_X_y=True)[0])
    assert_allclose(model.explained_variance_ratio_, [0.9246, 0.0531, 0.0171, 0.0052], atol=1e-4)


def test_float32_far_from_zero(rng):
    X = (rng.normal(size=(1000, 3)) * [3, 2, 1] + 1e4).astype(np.float32)
    assert_allclose(RerePCA().fit(X).explained_variance_, [8.84, 3.73, 1.04], atol=0.006)


@pytest.mark.parametrize("model", [RerePCA(whiten=True), RereSVD(3)], ids=str)
@pytest.mark.parametrize("shape", [(1000, 3), (8, 20)])
def test_only_the_ratios_of_weights_matter(rng, model, shape):
    X, weights = rng.normal(size=shape), rng.random(shape[0], np.float32)
    model = clone(model).set_params(n_components=3)

    def outputs(weights):
        fitted = clone(model).fit(X, None, weights)
        batched = clone(model).partial_fit(X[:5], None, weights[:5])
        batched.partial_fit(X[5:], None, weights[5:])
        found = [
            (m.explained_variance_, m.singular_values_, m.transform(X)) for m in (fitted, batched)
        ]
        return np.vstack([np.vstack(parts) for parts in found])

    for scaled in (
        weights / weights.sum(),
        1e90 * weights.astype(float),
        1e-90 * weights.astype(float),
    ):
        assert_allclose(outputs(scaled), outputs(weights), 1e-5, 1e-5)


def test_equal_weights_and_rows_of_weight_zero_change_nothing(rng):
    X = rng.normal(size=(9, 20))
    weighted, plain = RerePCA().fit(X, None, [0.02] * 6 + [0] * 3), RerePCA().fit(X[:6])
    assert_allclose(weighted.explained_variance_, plain.explained_variance_, atol=1e-12)


def test_a_share_is_reached_where_iteration_gives_way_to_a_gram_matrix(rng):
    X = sparse.csr_array(rng.normal(size=(700, 600)) * (rng.random((700, 600)) < 0.05))
    assert RerePCA(0.9).fit(X).explained_variance_ratio_.sum() >= 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share", [0.3, 0.8, 1.0])
def test_a_share_keeps_the_fewest_components_that_reach_it(rng, form, share):
    X = rng.normal(size=(700, 600)) * (rng.random((700, 600)) < 0.05) * 0.98 ** np.arange(600)
    ratios = RerePCA(share).fit(form(X)).explained_variance_ratio_
    assert ratios[:-1].sum() < share <= ratios.sum() + 1e-11


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shift", [0, 1000])
def test_whitening_silences_a_dependent_column(rng, dtype, shift):
    X = (rng.normal(size=(200, 2)) + shift).astype(dtype)
    with pytest.warns(UserWarning, match="rank 2"):
        scores = RerePCA(whiten=True).fit_transform(np.c_[X, X.sum(axis=1)])
    assert_allclose(np.cov(scores.T), np.diag([1, 1, 0]), atol=1e-4)
    assert not scores[:, 2].any()


def test_whitening_keeps_a_small_real_column(rng):
    X = (rng.normal(size=(200, 2)) * [1e9, 1]).astype(np.float32)
    assert_allclose(np.cov(RerePCA(whiten=True).fit_transform(X).T), np.eye(2), atol=1e-4)


@pytest.mark.parametrize("model", [RerePCA(), RerePCA(whiten=True), RereSVD(6)], ids=str)
def test_all_components_give_the_rows_back(rng, model):
    X = rng.normal(size=(30, 6)) + 5
    assert_allclose(model.fit(X).reconstruct(X), X)


def test_reconstruction_is_the_best_of_its_rank(rng):
    X = rng.normal(size=(30, 8))
    error = np.linalg.norm(X - RereSVD(3).fit(X).reconstruct(sparse.csr_array(X)))
    assert_allclose(error, np.linalg.norm(np.linalg.svd(X)[1][3:]))


def test_signs_survive_a_tie(rng):
    x = rng.normal(size=100)
    for X in np.c_[x, -x], np.c_[-x, x] * (1 + 1e-13):
        assert_allclose(RerePCA(1).fit(X).components_, [[0.5**0.5, -(0.5**0.5)]])


@pytest.mark.parametrize("kind", [RerePCA, RereSVD])
def test_batches_give_the_model_of_all_rows(rng, kind):
    X, weights = rng.normal(size=(200, 12)) * np.arange(1, 13) + 1e6, rng.random(200)
    whole, batched = kind(4).fit(X, sample_weight=weights), kind(4)
    for rows in np.split(np.arange(200), [1, 3, 10, 100]):
        batched.partial_fit(X[rows], sample_weight=weights[rows])
    continued = kind(4).fit(X[:50], sample_weight=weights[:50])
    for model in batched, continued.partial_fit(X[50:], sample_weight=weights[50:]):
        assert_allclose(model.components_, whole.components_, atol=1e-8)
        assert_allclose(model.explained_variance_, whole.explained_variance_, rtol=1e-8)


def test_wide_batches_keep_the_leading_directions(rng):
    factors = rng.normal(size=(600, 3)) * [5, 4, 3] @ rng.normal(size=(3, 9000))
    X, batched = factors + rng.normal(size=factors.shape), RerePCA(3)
    for rows in np.split(X, 3):
        batched.partial_fit(rows)
    assert len(batched._state.scatter.root) < 30
    assert_allclose(batched.components_, RerePCA(3).fit(X).components_, atol=1e-5)


def test_fit_transform_is_transform(rng):
    X = rng.normal(size=(40, 5))
    assert_array_equal(RerePCA(2).fit_transform(X), RerePCA(2).fit(X).transform(X))


@pytest.mark.parametrize("count", [0, 6, 1.5, "mle"])
def test_bad_counts(count):
    with pytest.raises(ValueError, match="n_components"):
        RerePCA(count).fit(np.eye(5))


def test_whitening_float32_too_small_to_invert(rng):
    X = (rng.normal(size=(200, 3)) * 1e-40).astype(np.float32)
    scores = RerePCA(2, whiten=True).fit_transform(X)
    assert scores.dtype == np.float32
    assert_allclose(scores.std(axis=0, ddof=1), 1, rtol=1e-5)
