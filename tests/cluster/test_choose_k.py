import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import silhouette_score

import pyml
from pyml.cluster import bic_search, silhouette_search


def four_blobs(rng, size=300, spread=1.0):
    blobs = np.arange(4 * size) % 4
    corners = np.array([[0, 0], [30, 0], [0, 30], [30, 30]])
    return corners[blobs] + spread * rng.normal(size=(len(blobs), 2)), blobs


@pytest.mark.parametrize("kind", ["full", "diag"])
@pytest.mark.parametrize("spread", [0.3, 1])
@pytest.mark.parametrize("n_values", [2, 5, 10**9], ids=["flag", "count", "amount"])
def test_a_column_that_is_constant_in_some_clusters(rng, kind, spread, n_values):
    X, blobs = four_blobs(rng, spread=spread)
    extra = rng.binomial(n_values - 1, 0.5, len(X)) / np.sqrt(n_values) * (blobs < 2)
    extra -= np.where(blobs < 2, np.round(extra[blobs < 2].mean()) * (n_values > 5), 0)
    result = bic_search(np.c_[X, extra], 7, covariance_type=kind)
    assert result.best_k == 4
    assert result.best_model.collapsed_.any() == (n_values > 2)


@pytest.mark.parametrize("follows_the_blobs", [False, True])
def test_encoded_categories_earn_no_components(rng, follows_the_blobs):
    X, blobs = four_blobs(rng)
    shops = blobs % 3 if follows_the_blobs else rng.integers(3, size=len(X))
    table = pd.DataFrame(X, columns=["x", "y"]).assign(shop=np.array(["a", "b", "c"])[shops])
    encoded = pyml.TableEncoder().set_output(transform="pandas").fit_transform(table)
    result = bic_search(encoded, 8)
    assert result.best_k == 4
    assert str(result).startswith("Best at k = 4. BIC by k: 1: ")


def test_without_steps_the_criterion_is_the_models_own(rng):
    X = four_blobs(rng)[0]
    result = bic_search(X, [4])
    assert result.bics[0] == pytest.approx(result.best_model.bic(X), rel=1e-12)


def test_copies_of_two_rows_earn_no_component(rng):
    X = np.vstack([rng.normal(size=(300, 2)), np.tile([[6, 6], [6.5, 7]], (3, 1))])
    result = bic_search(X, 2)
    assert result.collapsed.tolist() == [False, True]
    assert str(result).endswith("Collapsed: [2]")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_silhouette_finds_the_blobs(rng, metric):
    X = four_blobs(rng, 50)[0] - 15
    result = silhouette_search(X, 6, metric=metric)
    assert result.k_values.tolist() == [2, 3, 4, 5, 6]
    assert (result.best_k, result.is_weak) == (4, False)
    assert result.scores[2] == pytest.approx(
        silhouette_score(X, result.best_model.labels_, metric=metric)
    )
    assert str(result).startswith("Best at k = 4. Silhouette by k: 2: 0.")
    sampled = silhouette_search(X, [4], metric=metric, sample_size=40)
    assert 0 < abs(sampled.scores[0] - result.scores[2]) < 0.01


def test_the_silhouette_ignores_rows_without_weight(rng):
    X = four_blobs(rng, 20)[0]
    padded = silhouette_search(np.r_[X, [[1e6, 0]]], [4], sample_weight=np.r_[np.full(80, 1e-3), 0])
    assert_allclose(padded.scores, silhouette_search(X, [4]).scores)


def test_the_silhouette_tells_when_there_is_nothing_to_find(rng):
    assert "hardly stand apart" in str(silhouette_search(rng.normal(size=(300, 10)), 4))
    assert str(silhouette_search(np.ones((9, 2)), 3)).startswith("No clusters")
    assert silhouette_search(np.eye(3).repeat(5, axis=0), 6).best_k == 3
    with pytest.raises(ValueError, match="k_values"):
        silhouette_search(np.eye(5), [1, 2])
