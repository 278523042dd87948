"""t-SNE and UMAP lay out a sample, and place the other rows."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.base import clone

import pyml
from pyml.distributed import fit, transform
from tests.distributed.support import N_ROWS, blocked

GROUPS = np.arange(N_ROWS) * 6 // N_ROWS
X = np.random.default_rng(0).normal(size=(N_ROWS, 6)) + 4 * np.eye(6)[GROUPS]


def purity(embedding):
    """How often a point's neighbours in the map are of its own group."""
    neighbours = KDTree(embedding).query(embedding, 6)[1][:, 1:]
    return np.mean(GROUPS[neighbours] == GROUPS[:, None])


@pytest.mark.parametrize("model", [pyml.RereTSNE(), pyml.RereUMAP()], ids=str)
def test_a_sample_matches_the_quality(cluster, model):
    fitted = fit(clone(model), blocked(X), sample_size=400)
    assert fitted.embedding_.shape == (N_ROWS, 2)
    assert purity(fitted.embedding_) > purity(clone(model).fit(X).embedding_) - 0.03
    np.testing.assert_array_equal(transform(fitted, blocked(X)), fitted.embedding_)


def test_few_rows_give_the_map_in_memory():
    on_blocks = fit(pyml.RereUMAP(), blocked(X[::10], (50, 0, 70)))
    np.testing.assert_array_equal(on_blocks.embedding_, pyml.RereUMAP().fit(X[::10]).embedding_)


def test_labels_reach_the_sample():
    labels = np.arange(N_ROWS) % 2  # nothing in X tells them
    fitted = fit(pyml.RereUMAP(), blocked(X), blocked(labels), sample_size=N_ROWS - 1)
    neighbours = KDTree(fitted.embedding_).query(fitted.embedding_, 2)[1][:, 1]
    assert np.mean(labels[neighbours] == labels) > 0.95
    with pytest.raises(AttributeError, match="only a sample"):
        _ = fitted.graph_


def test_what_a_sample_cannot_honour_is_refused_by_name():
    with pytest.raises(ValueError, match="init must be"):
        fit(pyml.RereTSNE(init=X[:, :2]), blocked(X), sample_size=400)
    with pytest.raises(ValueError, match="cannot be sampled"):
        fit(pyml.RereUMAP(metric="precomputed"), blocked(X), sample_size=400)
    with pytest.raises(ValueError, match="sample_weight"):
        fit(pyml.RereUMAP(), blocked(X), None, np.ones(N_ROWS))
