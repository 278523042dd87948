"""Only the ratios of weights matter, and no argument goes unused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml import GaussianMixtureModel, GMMClustering, KMeansPlusPlus
from pyml.cluster import bic_search, elbow_method
from tests.cluster.test_mixture import two_groups


def k_means(X, weights):
    model = KMeansPlusPlus(3).fit(X, None, weights)
    fitted = [model.inertia_, model.score(X, None, weights), *model.cluster_centers_.ravel()]
    model.partial_fit(X + 1, None, weights)
    return [*fitted, model.inertia_, *model.cluster_centers_.ravel()]


def mixture(X, weights):
    model = GMMClustering(2).fit(X, None, weights)
    criteria = [method(X, weights) for method in (model.log_likelihood, model.bic, model.aic)]
    flagged = [model.is_anomaly(X, share).sum() for share in (0.01, 0.1)]
    return [*criteria, *flagged, model.score(X, None, weights), model.inertia_]


def searches(X, weights):
    elbow, bic = (search(X, 3, sample_weight=weights) for search in (elbow_method, bic_search))
    return [*elbow.inertias, *bic.bics, bic.best_k]


@pytest.mark.parametrize("outputs", [k_means, mixture, searches])
@pytest.mark.parametrize("scale", [1e-90, 1 / 500, 1e90])
def test_the_scale_of_weights(outputs, scale, rng):
    X, weights = two_groups(rng), rng.uniform(0.1, 3, 500) * (rng.random(500) < 0.9)
    assert_allclose(outputs(X, scale * weights), outputs(X, weights))
    assert_allclose(outputs(X, np.full(500, scale)), outputs(X, None))


def test_rows_of_weight_zero_do_not_count(rng):
    X, weights = two_groups(rng), np.r_[rng.uniform(0.1, 3, 500), 0, 0]
    padded = np.vstack([X, X[:2]])
    assert_allclose(k_means(padded, weights), k_means(X, weights[:500]))
    assert elbow_method(padded[-5:], sample_weight=weights[-5:]).k_values.tolist() == [1, 2, 3]


def test_uneven_weights_do_not_invent_components(rng):
    X, weights = rng.normal(size=(2000, 2)), rng.lognormal(0, 2, 2000)
    assert bic_search(X, 4, sample_weight=weights).best_k == 1


def test_batches_keep_their_ratios():
    model = KMeansPlusPlus(1).partial_fit([[0.0]], None, [3e-9]).partial_fit([[8.0]], None, [1e-9])
    assert_allclose(model.cluster_centers_, [[2]])


@pytest.mark.parametrize(
    "model",
    [KMeansPlusPlus(1, init=[[0]], n_init=2), GaussianMixtureModel(means_init=[[0]], n_init=2)],
    ids=str,
)
def test_a_given_start_cannot_be_repeated(model):
    with pytest.raises(ValueError, match="n_init must be 1"):
        model.fit([[0], [1]])


@pytest.mark.parametrize("change", [{"n_clusters": 3}, {"metric": "cosine"}])
def test_parameters_cannot_change_between_batches(change, rng):
    X = two_groups(rng)
    with pytest.raises(ValueError, match="between batches"):
        KMeansPlusPlus(2).fit(X).set_params(**change).partial_fit(X)
