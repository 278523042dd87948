import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.mixture import GaussianMixture

import pyml.distributed
from pyml import ML, GaussianMixtureModel
from pyml.cluster import bic_search
from tests.cluster.test_kmeans import far_groups
from tests.support import peak_bytes


@pytest.fixture(params=["full", "tied", "diag", "spherical"])
def kind(request):
    return request.param


def two_groups(rng, n_columns=3):
    return np.vstack([rng.normal(0, 1, (300, n_columns)), rng.normal(10, 2, (200, n_columns))])


def plain_em(X, weights, means, kind, n_iter):
    shares = np.eye(len(means))[cdist(X, means).argmin(axis=1)]
    for _ in range(n_iter + 1):
        masses = shares * weights[:, None]
        priors, means = masses.sum(axis=0) / weights.sum(), [np.average(X, 0, m) for m in masses.T]
        spreads = np.array([np.cov(X.T, aweights=m, bias=True) for m in masses.T])
        spreads = {
            "full": spreads,
            "tied": [np.tensordot(priors, spreads, 1)] * len(means),
            "diag": spreads * np.eye(X.shape[1]),
            "spherical": [spread.diagonal().mean() for spread in spreads],
        }[kind]
        joint = np.log(priors) + np.column_stack(
            [
                stats.multivariate_normal(*pair).logpdf(X)
                for pair in zip(means, spreads, strict=True)
            ]
        )
        shares = special.softmax(joint, axis=1)
    return special.logsumexp(joint, axis=1), shares


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
@pytest.mark.filterwarnings("ignore:EM did not converge")
@pytest.mark.parametrize("n_columns", [2, 8, 13])
def test_same_likelihood_as_plain_em(kind, n_columns, rng):
    X, weights = two_groups(rng, n_columns)[:499], rng.uniform(0.5, 2, 499)
    densities, shares = plain_em(X, weights, X[[0, 1, -1]], kind, 5)
    model = GaussianMixtureModel(
        3, covariance_type=kind, means_init=X[[0, 1, -1]], reg_covar=1e-13, max_iter=5, tol=0
    )
    model.fit(X, None, weights)
    assert_allclose(model.score_samples(X), densities, atol=1e-7)
    assert_allclose(model.predict_proba(X), shares, atol=1e-7)
    assert_array_equal(model.predict(X), shares.argmax(axis=1))


def test_criteria_and_shapes_match_a_peer(kind, rng):
    X = two_groups(rng)
    model, peer = (
        GaussianMixtureModel(2, covariance_type=kind).fit(X),
        GaussianMixture(2, covariance_type=kind, random_state=0).fit(X),
    )
    assert model.covariances_.shape == peer.covariances_.shape
    assert_allclose(
        [model.bic(X), model.aic(X), model.score(X)], [peer.bic(X), peer.aic(X), peer.score(X)]
    )


def test_the_floor_follows_the_data(kind, rng):
    X = two_groups(rng)
    shifted = (X + 1e4).astype("f4")
    fits = [
        GaussianMixtureModel(2, covariance_type=kind).fit(data)
        for data in (shifted, shifted - np.float32(1e4))
    ]
    assert_allclose(fits[0].covariances_, fits[1].covariances_, rtol=1e-8)
    for data in X * 1e-5, 1e6 * X[:, [0, 0, 1]], np.column_stack([X, np.ones(500)]):
        model = GaussianMixtureModel(2, covariance_type=kind).fit(data)
        assert sorted(np.bincount(model.predict(data))) == [200, 300]
        assert not model.collapsed_.any()
    assert_allclose(
        GaussianMixtureModel(4, covariance_type=kind).fit(far_groups(rng)).covariances_,
        0.0025,
        rtol=0.3,
    )


def test_collapsed_components_cannot_win(rng):
    result = bic_search(np.round(two_groups(rng, 1)), 12)
    assert result.collapsed[result.bics.argmin()]
    assert result.best_k == result.best_model.n_components == 2


def test_samples_follow_the_model(kind, rng):
    model = GaussianMixtureModel(2, covariance_type=kind).fit(two_groups(rng) @ rng.random((3, 3)))
    rows, labels = model.sample(50_000)
    again = GaussianMixtureModel(2, covariance_type=kind, means_init=model.means_).fit(rows)
    assert_allclose(np.bincount(labels) / 50_000, model.weights_, atol=0.01)
    assert_allclose(again.covariances_, model.covariances_, rtol=0.1)


def test_anomalies_come_from_the_training_densities(rng):
    X, counts = two_groups(rng), rng.integers(0, 4, 500)
    model = GaussianMixtureModel(2).fit(X)
    assert [model.is_anomaly(X, share).sum() for share in (0, 0.01, 0.1)] == [0, 5, 50]
    assert model.is_anomaly([[0, 0, 0], [0, 10, 0]]).tolist() == [False, True]
    assert np.average(
        model.fit(X, None, counts).is_anomaly(X, 0.2), weights=counts
    ) == pytest.approx(0.2, abs=0.01)


def test_the_clustering_interface(rng):
    X = two_groups(rng)
    clusterer = ML.clu.gaussian_mixture(2)
    assert_array_equal(clusterer.fit_predict(X), clusterer.model_.predict(X))
    assert clusterer.evaluate_quality(X).inertia == pytest.approx(clusterer.inertia_)
    assert clusterer.log_likelihood(X) == pytest.approx(500 * clusterer.model_.score(X))


@pytest.mark.filterwarnings("ignore:EM did not converge")
def test_no_table_of_rows_by_components(rng):
    X = rng.random((100_000, 2))
    assert peak_bytes(lambda: GaussianMixtureModel(100, max_iter=2).fit(X)) < 16 * 8 * len(X)
    with pytest.raises(ValueError, match="exceed the limit"):
        GaussianMixtureModel().fit(np.zeros((2, 100_000)))


def fit_in(place, model, X):
    return model.fit(X) if place == "memory" else pyml.distributed.fit(model, da.from_array(X, 700))


@pytest.mark.parametrize("place", ["memory", "dask"])
@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
@pytest.mark.parametrize(
    "groups",
    [
        [(10, 1), (1e6, 1e5)],
        [(10, 1), (1e13, 1e12)],
        [(0, 1e-3), (1500, 1e3)],
        [(0, 1), (1e3, 10), (1e6, 1e5)],
        [(0, 1), (20, 1), (40, 1), (1e6, 1e5)],
    ],
    ids=str,
)
def test_components_of_very_different_widths(rng, place, kind, groups):
    X = np.concatenate([rng.normal(*group, (500, 1)) for group in groups])
    model = fit_in(place, GaussianMixtureModel(len(groups), covariance_type=kind), X)
    spreads = np.sqrt(model.covariances_.ravel())
    assert_allclose(np.sort(spreads), np.sort(X.reshape(-1, 500).std(axis=1)), rtol=0.01)
    assert not model.collapsed_.any()


def test_a_narrow_component_keeps_its_anomalies_and_its_place(rng):
    X = np.r_[rng.normal(10, 1, (500, 1)), rng.normal(1e6, 1e5, (500, 1))]
    result = bic_search(X, 4)
    assert result.best_k == 2
    assert result.best_model.is_anomaly([[120], [11], [1.1e6]]).tolist() == [True, False, False]


@pytest.mark.parametrize("place", ["memory", "dask"])
def test_a_constant_flag_is_no_collapse_but_a_repeated_value_is(rng, place):
    X, is_first = two_groups(rng).repeat(2, axis=0), np.arange(1000) < 600
    flag = np.where(is_first, 0.1, rng.choice([0.1, 0.7], 1000))
    model = fit_in(place, GaussianMixtureModel(2), np.c_[X, flag])
    assert not model.collapsed_.any()
    assert model.covariances_[:, 3, 3].min() == pytest.approx(1e-6 * 0.4 * 0.09, rel=0.05)
    X[is_first, 0] = 0.1
    assert fit_in(place, GaussianMixtureModel(2), X).collapsed_.sum() == 1


def test_random_starts(rng):
    X = far_groups(rng)
    one, ten, auto = (
        GaussianMixtureModel(4, init="random", n_init=n_init, random_state=1).fit(X).score(X)
        for n_init in (1, 10, "auto")
    )
    assert one < ten == auto
    for options in {"init": "kmeans"}, {"n_init": "all"}, {"init": "random", "means_init": X[:1]}:
        with pytest.raises(ValueError, match="init"):
            GaussianMixtureModel(**options).fit(X)
