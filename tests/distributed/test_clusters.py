"""k-means and mixtures on blocks: equal from a given start, and as good from their own."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import pyml
from tests.distributed.support import N_ROWS, assert_close, awkward_weights, blocked, both_fits


def blobs(n_rows=N_ROWS, n_groups=4, spread=4):
    """Sorted by group."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, spread, (n_groups, 3))
    return centres[np.arange(n_rows) * n_groups // n_rows] + rng.normal(size=(n_rows, 3)), centres


@pytest.mark.parametrize(
    ("metric", "weights"), [("euclidean", awkward_weights()), ("cosine", None)]
)
def test_k_means_from_a_given_start(cluster, metric, weights):
    X, centres = blobs()
    fits = both_fits(pyml.KMeansPlusPlus(4, init=centres + 1, metric=metric), X, None, weights)
    assert_close(*fits, "cluster_centers_ labels_ inertia_ n_iter_", 1e-12)
    assert_close(*(fit.partial_fit(X[:9]) for fit in fits), "cluster_centers_", 1e-12)


def test_an_empty_cluster_moves_to_the_farthest_row():
    X, centres = blobs()
    fits = both_fits(pyml.KMeansPlusPlus(5, init=np.vstack([centres, [1e3] * 3])), X)
    assert_close(*fits, "cluster_centers_ labels_ inertia_ n_iter_", 1e-12)


def test_seeding_matches_the_quality_in_memory(cluster):
    X = blobs(24_000, 12, 6)[0]
    on_blocks, in_memory = both_fits(pyml.KMeansPlusPlus(12), X, sizes=(0, 15_000, 1, 8999))
    assert on_blocks.inertia_ < 1.02 * in_memory.inertia_
    assert np.array_equal(on_blocks.labels_, on_blocks.predict(X))


def test_seeding_finds_a_small_distant_cluster_and_ignores_weight_zero():
    X, weights = blobs(60_000)[0], np.ones(60_000)
    X[-3:] += 1e3
    X[:5], weights[:5] = -1e6, 0
    model = both_fits(pyml.KMeansPlusPlus(5), X, None, weights, (5, 29_995, 30_000))[0]
    assert np.bincount(model.labels_).min() == 3
    assert model.cluster_centers_.min() > -100


def test_float32_groups_far_from_zero():
    noise = np.random.default_rng(0).normal(0, 0.05, N_ROWS)
    X = (np.repeat([0, 1, 1e5, 1e5 + 1], N_ROWS // 4) + noise).astype(np.float32)[:, None]
    model = pyml.distributed.fit(pyml.KMeansPlusPlus(4), blocked(X))
    assert np.bincount(model.labels_).tolist() == [N_ROWS // 4] * 4


def test_fewer_distinct_rows_than_clusters():
    X = blocked(np.tile([[0.1], [1.0], [5.0]], (N_ROWS // 3, 1)))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        assert pyml.distributed.fit(pyml.KMeansPlusPlus(5), X).inertia_ == 0


def test_wide_sparse_blocks():
    X = np.zeros((N_ROWS, 400))
    X[:, :3] = blobs()[0]
    model = pyml.distributed.fit(pyml.KMeansPlusPlus(4), blocked(X).map_blocks(sparse.csr_array))
    assert_close(model, pyml.KMeansPlusPlus(4).fit(X), "inertia_", 1e-9)
    with pytest.raises(ValueError, match="sparse"):
        pyml.distributed.fit(pyml.GMMClustering(), blocked(X).map_blocks(sparse.csr_array))


@pytest.mark.parametrize(("kind", "weights"), [("full", None), ("diag", awkward_weights())])
def test_mixture_from_a_given_start(cluster, kind, weights):
    X, centres = blobs()
    model = pyml.GaussianMixtureModel(4, covariance_type=kind, means_init=centres + 1e4)
    names = "weights_ means_ covariances_ labels_ inertia_ n_iter_"
    fits = both_fits(model, X + 1e4, None, weights)
    assert_close(*fits, names, 1e-10)
    assert np.array_equal(*(fit.is_anomaly(X + 1e4, 0.2) for fit in fits))


def test_mixture_from_its_own_start(cluster):
    X = blobs()[0]
    on_blocks, in_memory = both_fits(pyml.GMMClustering(4), X)
    assert on_blocks.score(X) == pytest.approx(in_memory.score(X), rel=1e-3)
