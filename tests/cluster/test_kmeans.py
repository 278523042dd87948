import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from pyml import ML, KMeansPlusPlus
from pyml.cluster import ElbowResult, elbow_method
from pyml.datasets import load_iris
from tests.support import peak_bytes


def plain_lloyd(X, weights, centres, cosine):
    labels = None
    while not np.array_equal(labels, labels := cdist(X, centres).argmin(axis=1)):
        centres = np.array(
            [np.average(X[labels == k], 0, weights[labels == k]) for k in range(len(centres))]
        )
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) if cosine else 1
    return labels, centres


def far_groups(rng):
    return (np.repeat([0, 1, 1e5, 1e5 + 1], 250) + rng.normal(0, 0.05, 1000)).astype("f4")[:, None]


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k"), [(3000, 2, 11), (1001, 19, 1), (500, 400, 5)]
)
def test_same_labels_as_plain_lloyd(metric, form, n_rows, n_columns, k, rng):
    X = rng.normal(size=(n_rows, n_columns)).astype("f4")
    X *= (rng.random(X.shape) < 0.08) | (n_columns < 400)
    weights, exact = rng.uniform(0.5, 2, n_rows), X.astype(float)
    exact /= np.linalg.norm(exact, axis=1, keepdims=True) if metric == "cosine" else 1
    start = exact[:k] + 1e-3 * rng.random((k, n_columns))  # so that no row is tied between two
    start /= np.linalg.norm(start, axis=1, keepdims=True) if metric == "cosine" else 1
    labels, centres = plain_lloyd(exact, weights, start, metric == "cosine")
    model = KMeansPlusPlus(k, init=start, metric=metric).fit(form(X), None, weights)

    assert_array_equal([model.labels_, model.predict(form(X))], [labels, labels])
    assert_allclose(model.cluster_centers_, centres, atol=1e-12)
    distances = cdist(X, centres, metric)
    assert_allclose(model.transform(form(X)), distances, atol=1e-7)
    inertia = weights / weights.mean() @ distances.min(axis=1) ** (1 if metric == "cosine" else 2)
    assert model.inertia_ == pytest.approx(inertia) == -model.score(form(X), None, weights)


@pytest.mark.kernel
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_near_groups_far_from_each_other(scale, rng):
    X = far_groups(rng) * np.float32(scale)
    model = KMeansPlusPlus(4).fit(X)
    assert_array_equal(np.bincount(model.labels_), 250)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("copies", [1, 40])
def test_fewer_distinct_points_than_clusters(copies):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = KMeansPlusPlus(5).fit(np.tile([[0.1, 1], [0.7, 3], [5, 0.3]], (copies, 1)))
    assert (model.inertia_, model.n_iter_) == (0, 1)
    assert np.isfinite(model.cluster_centers_).all()


@pytest.mark.parametrize("constant", [0, 1e18])
def test_an_empty_cluster_restarts(constant, rng):
    start, X = (np.insert(A, 0, constant, 1) for A in ([[0], [1], [1e6]], rng.random((100, 1))))
    model = KMeansPlusPlus(3, init=start).fit(X)
    assert np.bincount(model.labels_).min() > 10


@pytest.mark.kernel
def test_sampled_seeding_keeps_a_rare_far_cluster(rng):
    X = np.vstack([rng.normal(size=(100_000, 3)), rng.normal(1000, 1, (3, 3))])
    for seed in range(3):
        model = KMeansPlusPlus(5, random_state=seed).fit(X)
        assert np.bincount(model.labels_).min() == 3
        assert_array_equal(model.predict(X), model.labels_)


def test_weights_are_repeats_from_one_start(rng):
    X, counts = rng.normal(size=(300, 2)), rng.integers(0, 4, 300)
    weighted = KMeansPlusPlus(4, init=X[:4]).fit(X, None, counts)
    assert_allclose(
        weighted.cluster_centers_,
        KMeansPlusPlus(4, init=X[:4]).fit(X.repeat(counts, axis=0)).cluster_centers_,
    )


def test_iris_as_in_yishapes_manual():
    X = load_iris().data
    model = ML.clu.k_means(3, n_init=10).fit(X)
    assert model.converged_
    assert model.predict(X[:1]) == model.labels_[0]
    quality = model.evaluate_quality(X)
    assert (round(quality.inertia, 3), round(quality.silhouette_score, 3)) == (78.851, 0.553)


def test_partial_fit_averages_the_batches(rng):
    groups = rng.integers(0, 3, 900)
    X, model = 50 * groups[:, None] + rng.normal(size=(900, 2)), KMeansPlusPlus(3)
    for batch in np.split(X, 9):
        model.partial_fit(batch)
    assert_allclose(
        np.sort(model.cluster_centers_, axis=0), [X[groups == g].mean(axis=0) for g in range(3)]
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_poor_fit_in_the_tail_is_no_elbow(seed):
    assert elbow_method(load_iris(return_X_y=True)[0], random_state=seed).knee in (2, 3)


def test_elbow(rng):
    corners = rng.permutation(20 * np.eye(5))
    assert elbow_method(corners.repeat(60, axis=0) + rng.normal(size=(300, 5))).knee == 5
    for n_columns in 1, 2, 10:
        assert elbow_method(rng.normal(size=(2000, n_columns))).knee is None
    assert (
        str(ElbowResult.of([1, 2, 3, 4], [8, 6, 4, 2]))
        == "No elbow. Inertia by k: 1: 8, 2: 6, 3: 4, 4: 2"
    )


@pytest.mark.filterwarnings("ignore:k-means did not converge")
def test_extra_memory_with_1024_clusters(rng):
    X = rng.random((100_000, 32), np.float32)
    assert peak_bytes(lambda: KMeansPlusPlus(1024, max_iter=2).fit(X)) < X.nbytes + 6 * 8 * len(X)
