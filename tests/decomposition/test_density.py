"""Probabilistic PCA."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV

import pyml.distributed
from pyml import RerePCA
from tests.io.specimens import FOLDER, LATEST, NUMBERS


def three_factors(rng, shape, noise=0.5):
    signal = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    return signal + 2 + noise * rng.normal(size=shape)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(("shape", "count"), [((90, 8), 2), ((90, 8), None), ((20, 520), 3)])
def test_against_a_peer(rng, form, shape, count):
    X, new = np.split(three_factors(rng, (2 * shape[0], shape[1])), 2)
    peer, tolerance = PCA(count, svd_solver="full").fit(X), 1e-4 if form is np.float32 else 1e-9
    for whiten in False, True:
        model = RerePCA(count, whiten=whiten).fit(form(X))
        assert_allclose(model.noise_variance_, peer.noise_variance_, tolerance)
        assert_allclose(model.score_samples(form(new)), peer.score_samples(new), tolerance)
    assert_allclose(model.score(form(new)), peer.score(new), tolerance)


def test_a_search_finds_the_number_of_factors(rng):
    search = GridSearchCV(RerePCA(), {"n_components": [1, 2, 3, 5, 9]})
    assert search.fit(three_factors(rng, (300, 12))).best_params_ == {"n_components": 3}


def test_weights_blocks_and_batches(rng):
    X, weights = three_factors(rng, (200, 6)), rng.random(200) * 1e-5
    values, axes = np.linalg.eigh(np.cov(X.T, aweights=weights, bias=True) * 200 / 199)
    values[:4] = values[:4].mean()
    expected = stats.multivariate_normal(np.average(X, 0, weights), axes * values @ axes.T).logpdf(
        X
    )
    blocks = da.from_array(X, (70, 6))
    for model in (
        RerePCA(2).fit(X, None, weights),
        RerePCA(2).fit(X[:50], None, weights[:50]).partial_fit(X[50:], None, weights[50:]),
        pyml.distributed.fit(RerePCA(2), blocks, None, weights),
    ):
        assert_allclose(model.score(X, None, weights), np.average(expected, weights=weights))
    assert_allclose(pyml.distributed.predict(model, blocks, "score_samples").compute(), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("trouble", ["faint noise", "huge column"])
def test_noise_far_under_the_total_variance(rng, form, trouble):
    X = three_factors(rng, (200, 8), 1e-8 if trouble == "faint noise" else 1)
    X[:, 0] *= 1e9 if trouble == "huge column" else 1
    variances = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / 199
    variances[3:] = variances[3:].mean()
    model = RerePCA(3).fit(form(X))
    assert_allclose(model.noise_variance_, variances[-1], 1e-5)
    # On the training rows, each direction's squared score has a mean of (n - 1) / n.
    expected = -(np.log(2 * np.pi * variances).sum() + 8 * 199 / 200) / 2
    assert_allclose(model.score(form(X)), expected, 1e-5)


@pytest.mark.parametrize("count", [2, 3])
def test_rows_in_a_plane_have_no_density(rng, count):
    X = rng.integers(9, size=(50, 2)) @ [[1, 0, 1], [0, 1, 1]]
    model = RerePCA(count).fit(X)
    assert model.noise_variance_ == 0
    with pytest.raises(ValueError, match="only 2 of 3 directions"):
        model.score(X)


@pytest.mark.parametrize("folder", [FOLDER, LATEST], ids=["format 1", "format 2"])
def test_stored_models(folder):
    stored = pyml.load(folder / "RerePCA.pyml")
    fresh = RerePCA(stored.n_components_).fit(NUMBERS)
    assert stored.noise_variance_ == pytest.approx(fresh.noise_variance_)
    assert_allclose(stored.score_samples(NUMBERS), fresh.score_samples(NUMBERS))
