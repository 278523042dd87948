"""HDBSCAN's defaults on one cluster, on noise, on copies and on wild values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_wine, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from pyml import HDBSCANClustering, ZScoreScaler

SETTINGS = [(5, 5), (15, 5), (40, 40)]


@pytest.fixture
def blobs(rng):
    y = np.arange(900) % 3
    return np.array([[0, 0], [12, 0], [0, 16]])[y] + rng.normal(size=(900, 2)), y


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("n_columns", [1, 2, 5, 30])
def test_a_gaussian_is_one_cluster_and_even_noise_is_none(rng, settings, n_columns):
    X = rng.normal(size=(800, n_columns))
    X[0] = 1e9
    model = HDBSCANClustering(*settings).fit(X)
    assert (model.n_clusters_, model.labels_[0]) == (1, -1)
    assert np.mean(model.labels_ == 0) > 0.95
    assert_array_equal(model.predict(np.outer([0, 20], np.ones(n_columns))), [0, -1])
    noise = HDBSCANClustering(*settings).fit(rng.random((800, n_columns)))
    assert (noise.n_clusters_, noise.probabilities_.max()) == (0, 0)
    assert (noise.predict(X) == -1).all()


def test_the_user_decides_about_a_single_cluster(rng):
    X = rng.random((500, 2))
    assert (HDBSCANClustering(allow_single_cluster=True).fit_predict(X) == 0).mean() > 0.99
    assert HDBSCANClustering(allow_single_cluster=False).fit(X).n_clusters_ > 1
    assert HDBSCANClustering(max_cluster_size=499).fit(X).n_clusters_ > 1


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("n_columns", [2, 6])
def test_one_cluster_amid_noise(rng, settings, n_columns):
    X = np.r_[rng.normal(size=(600, n_columns)), rng.uniform(-15, 15, (600, n_columns))]
    labels = HDBSCANClustering(*settings).fit_predict(X)
    assert np.mean(labels[:600] == 0) > 0.95
    assert np.mean(labels[600:] == -1) > 0.85


@pytest.mark.parametrize("shape", ["moons", "circles", "overlapping"])
def test_faint_clusters_are_not_taken_for_one(rng, shape):
    X = {
        "moons": make_moons(100, noise=0.05, random_state=0)[0],
        "circles": make_circles(200, noise=0.05, factor=0.5, random_state=0)[0],
        "overlapping": rng.normal(size=(1000, 2)) + np.outer(np.arange(1000) % 2, [4, 0]),
    }[shape]
    pieces = HDBSCANClustering(15, 5, allow_single_cluster=False).fit(X)
    assert pieces.n_clusters_ == 2
    assert_array_equal(HDBSCANClustering(15, 5).fit_predict(X), pieces.labels_)


@pytest.mark.parametrize("seed", range(4))
def test_small_samples_keep_their_clean_clusters(seed):
    X, y = make_circles(90, noise=0.03, factor=0.4, random_state=seed)
    assert adjusted_rand_score(HDBSCANClustering().fit_predict(X), y) > 0.7


@pytest.mark.parametrize(
    ("load", "is_scaled", "min_size"),
    [(load_breast_cancer, False, 5), (load_breast_cancer, True, 5), (load_wine, True, 15)],
)
def test_real_groups_that_overlap_are_not_taken_for_one(load, is_scaled, min_size):
    X = ZScoreScaler().fit_transform(load().data) if is_scaled else load().data
    pieces = HDBSCANClustering(min_size, allow_single_cluster=False).fit(X)
    assert pieces.n_clusters_ > 1
    assert_array_equal(HDBSCANClustering(min_size).fit_predict(X), pieces.labels_)


@pytest.mark.parametrize("shape", ["skewed", "slanted", "off-centre", "directions", "angles"])
def test_one_hill_of_another_shape_is_one_cluster(rng, shape):
    hill = rng.normal(size=(1000, 3))
    X = {
        "skewed": np.exp(hill / 2),
        "slanted": hill @ rng.normal(size=(3, 8)),
        "off-centre": np.r_[hill + 8, rng.uniform(-15, 15, (500, 3))],
        "directions": hill + np.array([10, 0, 0]),
        "angles": hill[:, :2] + 10,
    }[shape]
    metric = "cosine" if shape in ("directions", "angles") else "euclidean"
    options = {"metric": metric, "min_samples": 3}
    assert HDBSCANClustering(allow_single_cluster=False, **options).fit(X).n_clusters_ > 1
    assert HDBSCANClustering(**options).fit(X).n_clusters_ == 1


@pytest.mark.parametrize(
    "points",
    [[[3, 3]], [[0], [1]], [[0, 0], [10, 0], [0, 10]], np.eye(20), np.arange(10)[:, None]],
    ids=["one", "two", "three", "one-hot", "codes"],
)
@pytest.mark.parametrize("route", ["tree", "graph", "precomputed"])
def test_each_repeated_point_is_a_cluster(points, route):
    X = np.repeat(points, 20, axis=0)
    options = {"metric": route} if route == "precomputed" else {"algorithm": route}
    model = HDBSCANClustering(**options).fit(cdist(X, X) if route == "precomputed" else X)
    assert_array_equal(model.labels_, np.arange(len(X)) // 20)
    assert (model.probabilities_ == 1).all()
    assert (model.outlier_scores_ == 0).all()


def test_copies_cost_no_pairs():
    labels = HDBSCANClustering(1000).fit_predict(np.arange(300_000)[:, None] % 3)
    assert_array_equal(labels, np.arange(300_000) % 3)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_piles_of_copies_split_no_cluster_but_can_be_one(blobs, metric):
    X, y = blobs
    X, y = np.r_[X, X[[0] * 150], np.full((50, 2), 40)], np.r_[y, [0] * 150, [3] * 50]
    model = HDBSCANClustering(15, metric=metric).fit(X if metric == "euclidean" else cdist(X, X))
    assert adjusted_rand_score(model.labels_, y) == 1
    assert np.median(model.probabilities_[:900:3]) > 0.3


@pytest.mark.parametrize("step", [1, 0.5, 0.3])
def test_rounding_makes_no_clusters(blobs, step):
    X = ((blobs[0] / step).round() * step).astype(np.float32)
    assert_array_equal(HDBSCANClustering(10, 5).fit_predict(X), blobs[1])
    assert HDBSCANClustering(10, 5, cluster_selection_method="leaf").fit(X).n_clusters_ < 7
    assert HDBSCANClustering().fit(X[::3]).n_clusters_ == 1


@pytest.mark.parametrize("algorithm", ["tree", "graph"])
def test_units_origin_and_wild_values_change_nothing(blobs, algorithm):
    X, model = blobs[0], HDBSCANClustering(10, algorithm=algorithm)
    labels, strengths = model.fit(X).labels_, model.probabilities_
    for other in X * 1e-30, X * 1e30, X + 1e8, np.r_[X, [[1e20, 0]]], np.r_[X, [[0, -1e140]]]:
        model.fit(other)
        assert_array_equal(model.labels_, np.r_[labels, -1][: len(other)])
        assert_allclose(model.probabilities_[:900], strengths, atol=1e-5)


@pytest.mark.parametrize("n_rows", [1, 2, 4])
def test_too_few_rows_are_noise(blobs, n_rows):
    X = blobs[0][:n_rows]
    model = HDBSCANClustering().fit(X)
    assert_array_equal([model.labels_, model.predict(X + 1)], -1)
    with pytest.warns(UserWarning, match=f"min_samples=9 is too large for {n_rows} rows"):
        HDBSCANClustering(min_samples=9).fit(X)
