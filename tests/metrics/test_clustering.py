import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics

from pyml import ClusteringMetrics
from pyml.datasets import load_iris
from pyml.metrics import silhouette_samples, silhouette_score
from tests.contract.test_concurrency import endless, interrupt
from tests.support import peak_bytes

pytestmark = pytest.mark.kernel


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("shape", "tolerance"), [((300, 4), 1e-12), ((2500, 7), 1e-5), ((400, 500), 1e-5)]
)
def test_definitions(form, shape, tolerance, rng):
    X = rng.normal(size=shape) * ((rng.random(shape) < 0.05) | (shape[1] < 500))
    X[:20], labels = X[20], X[:, :7].argmax(axis=1)
    centres = np.array([X[labels == k].mean(axis=0) for k in np.unique(labels)])
    radii = np.linalg.norm(X - centres[labels], axis=1)
    exact = metrics.silhouette_samples(X, labels, metric="minkowski")
    assert_allclose(silhouette_samples(form(X), labels), exact, atol=tolerance)
    assert_allclose(
        list(vars(ClusteringMetrics.compute(form(X), labels)).values())[:6],
        [
            radii @ radii,
            exact.mean(),
            metrics.calinski_harabasz_score(X, labels),
            metrics.davies_bouldin_score(X, labels),
            pdist(centres).mean(),
            radii.mean(),
        ],
        rtol=1e-9,
        atol=tolerance,
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    result = ClusteringMetrics.compute(np.array([[0], [1], [4], [5]]) * scale + shift, list("aabb"))
    assert result.davies_bouldin_index == pytest.approx(0.25)
    assert round(result.silhouette_score, 3) == 0.746


def test_degenerate_clusters():
    assert (
        ClusteringMetrics.compute([[-1], [1], [-2], [2]], [0, 0, 1, 1]).davies_bouldin_index
        == np.inf
    )
    assert np.isnan(ClusteringMetrics.compute([[0], [1]], [0, 0]).silhouette_score)
    with pytest.raises(ValueError, match="two clusters"):
        silhouette_score([[0], [1]], [0, 0])
    with pytest.raises(ValueError, match="Column 0 of X contains NaN"):
        silhouette_score([[0], [np.nan]], [0, 1])


def test_a_sample_is_scored_against_all_rows(rng):
    X, labels = rng.normal(size=(50, 2)), rng.integers(0, 3, 50)
    assert np.isclose(
        silhouette_score(X, labels, sample_size=1), silhouette_samples(X, labels)
    ).any()


def test_linear_memory_and_interrupt(rng):
    X, labels = rng.random((20_000, 2)), rng.integers(0, 50, 20_000)
    assert peak_bytes(lambda: silhouette_score(X, labels)) < 30 * 8 * len(X)
    assert interrupt(lambda: silhouette_score(endless(300_000, 50), np.arange(300_000) % 2)) < 1.2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_silhouette(form):
    X, y = load_iris(return_X_y=True)
    found = silhouette_samples(form(X), y, metric="cosine")
    np.testing.assert_allclose(found, metrics.silhouette_samples(X, y, metric="cosine"), 1e-8)
    assert silhouette_score(form(X), y, metric="cosine") == pytest.approx(0.7223, abs=5e-5)


def test_rows_of_zeros_are_at_a_cosine_distance_of_one_from_the_others():
    X, labels = [[0, 0], [0, 0], [1, 0], [0, 2], [0, 3]], [0, 0, 0, 1, 1]
    np.testing.assert_allclose(silhouette_samples(X, labels, metric="cosine"), [0.5, 0.5, 0, 1, 1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weighted_silhouette_against_its_definition(rng, metric):
    X, labels, weights = rng.normal(size=(60, 3)), np.arange(60) % 3, rng.lognormal(size=60)
    X += labels[:, None]
    others = (weights * (1 - np.eye(60)))[:, :, None] * np.eye(3)[labels]
    means = np.einsum("ij,ijk->ik", cdist(X, X, metric), others) / others.sum(axis=1)
    own = means[np.arange(60), labels]
    nearest = np.where(np.eye(3, dtype=bool)[labels], np.inf, means).min(axis=1)
    expected = np.average((nearest - own) / np.maximum(nearest, own), weights=weights)
    found = silhouette_score(X, labels, metric=metric, sample_weight=weights * 1e-6)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_wide_rows_in_tight_clusters_far_apart(rng, form, unit):
    X = rng.normal(size=(1100, 300)) * (rng.random((1100, 300)) < 0.05)
    labels, weights = np.arange(1100) % 4, np.r_[np.ones(1090), np.zeros(10)]
    X[:, 0], X[4:40:4] = 1e9 * (labels // 2) + 5 * labels, X[0]

    exact = metrics.silhouette_score(cdist(X[:1090], X[:1090]), labels[:1090], metric="precomputed")
    found = silhouette_score(form(X * unit), labels, sample_weight=weights)
    assert found == pytest.approx(exact, abs=1e-6)


def test_a_sample_finds_the_rows_that_hold_the_weight(rng):
    X, labels, weights = rng.normal(size=(1000, 1)), np.arange(1000) % 2, np.full(1000, 1e-9)
    X[:4, 0], weights[:4] = [-9, 9, -9.1, 9.1], 1
    assert silhouette_score(X, labels, sample_weight=weights, sample_size=20) > 0.99
