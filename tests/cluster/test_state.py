"""What files hold of the training rows, and what a prediction reads."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

import pyml
from tests.cluster.test_mixture import two_groups
from tests.io.specimens import FOLDER

MODELS = [pyml.KMeansPlusPlus(2), pyml.GaussianMixtureModel(2), pyml.GMMClustering(2)]
OLD_ROWS = np.sin(np.arange(60.0) ** 2).reshape(30, 2)  # of the files of format 1


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_labels_are_saved_only_on_request(model, rng, tmp_path):
    X, path = two_groups(rng), tmp_path / "model.pyml"
    model = clone(model).fit(X)
    pyml.save(model, path)
    assert_array_equal(pyml.load(path).predict(X), model.labels_)
    with pytest.raises(AttributeError, match="include_data=True"):
        _ = pyml.load(path).labels_
    pyml.save(model, path, include_data=True)
    assert_array_equal(pyml.load(path).labels_, model.labels_)


def test_thresholds_of_anomalies_are_not_the_densities_of_rows(rng):
    X = rng.normal(size=(300, 1))
    model = pyml.GaussianMixtureModel().fit(X)
    assert not np.isin(model._state.thresholds, model.score_samples(X)).any()
    assert [model.is_anomaly(X, n / 100).sum() for n in range(100)] == list(range(0, 300, 3))
    assert model.is_anomaly(X, 0.125).sum() in range(36, 40)


def test_k_means_of_format_1_resumes():
    X, loaded = OLD_ROWS, pyml.load(FOLDER / "cosine-k-means.pyml")
    refitted = clone(loaded).fit(X, None, np.arange(1.0, 31))
    assert_array_equal(loaded.labels_, refitted.labels_)
    assert_allclose(*(model.partial_fit(X + 1).cluster_centers_ for model in (loaded, refitted)))


def test_a_mixture_of_format_1_opens_whole():
    X, loaded = OLD_ROWS, pyml.load(FOLDER / "tied-mixture.pyml")
    refitted = clone(loaded).fit(X)
    for name in "weights_", "means_", "covariances_", "collapsed_", "labels_", "n_iter_":
        assert_allclose(getattr(loaded, name), getattr(refitted, name))
    assert_array_equal(loaded.is_anomaly(X, 0.2), refitted.is_anomaly(X, 0.2))


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (pyml.KMeansPlusPlus(2), "score"),
        (pyml.KMeansPlusPlus(2), "transform"),
        (pyml.GMMClustering(2), "bic"),
        (pyml.GMMClustering(2), "is_anomaly"),
        (pyml.RerePCA(2), "reconstruct"),
    ],
    ids=str,
)
def test_a_refit_in_mid_call_changes_nothing(model, method, rng):
    X = two_groups(rng)
    expected = getattr(model.fit(X), method)(X)

    class Refitting:
        def __array__(self, dtype=None, copy=None):
            model.fit(rng.normal(size=(50, 4)))
            return X

    assert_array_equal(getattr(model, method)(Refitting()), expected)


def test_quality_is_judged_on_the_fitted_columns(rng):
    table = pd.DataFrame(two_groups(rng), columns=list("abc"))
    model = pyml.KMeansPlusPlus(2).fit(table)
    quality = model.evaluate_quality(table[list("cab")].assign(row=range(500)))
    assert quality.inertia == pytest.approx(model.inertia_)
    with pytest.raises(ValueError, match="input_features"):
        model.get_feature_names_out(list("xyz"))


@pytest.mark.parametrize("model", [pyml.KMeansPlusPlus(2), pyml.RerePCA(2)], ids=str)
def test_integer_column_labels_in_a_column_transformer(model, rng):
    table = pd.DataFrame(two_groups(rng))
    steps = ColumnTransformer([("own", model, [1, 2])]).set_output(transform="pandas")
    assert_allclose(steps.fit_transform(table), clone(model).fit_transform(table[[1, 2]]))
