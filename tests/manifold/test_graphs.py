"""Distances that come from elsewhere, and the graph that goes elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline

import pyml
from pyml import RereTSNE, RereUMAP, neighbor_graph
from tests.manifold.support import groups, kept, purity

X, LABELS = groups(np.random.default_rng(0))
DISTANCES = cdist(X, X)


def graph(rows, **options):
    return RereUMAP(n_epochs=0, **options).fit(rows).graph_


def test_the_graph_is_the_fuzzy_union_of_the_paper():
    directed = np.zeros_like(DISTANCES)
    for row, distances in zip(directed, DISTANCES, strict=True):
        nearest = np.argsort(distances)[1:16]
        excess = distances[nearest] - distances[nearest[0]]
        rate = optimize.brentq(lambda rate, d=excess: np.exp(-rate * d).sum() - 4, 0, 1e3)
        row[nearest] = np.exp(-rate * excess)
    found = graph(X)
    assert found.has_canonical_format
    assert found.data.min() > 0
    assert_allclose(found.toarray(), directed + directed.T - directed * directed.T, atol=1e-4)


def test_copies_join_the_graph_in_linear_memory():
    found, plain = graph(np.vstack([X, X[[7] * 1000]])), graph(X)
    assert (found != found.T).nnz == 0
    assert_allclose(found[:360, :360].toarray(), plain.toarray(), atol=1e-6)
    assert_allclose(found[-1, :360].toarray()[0], plain[7].toarray()[0] + np.eye(360)[7], atol=1e-6)
    assert found[360:, 360:].nnz == 0


def test_correlation_ignores_each_rows_level_and_scale(rng):
    shifted = X * rng.uniform(0.1, 10, (360, 1)) + rng.normal(0, 100, (360, 1))
    expected = graph(cdist(X, X, "correlation"), metric="precomputed")
    found = graph(shifted, metric="correlation")
    assert_array_equal(found.indices, expected.indices)


@pytest.mark.parametrize(
    "form",
    [
        lambda: DISTANCES,
        lambda: np.where(DISTANCES < 8, DISTANCES, np.inf),
        lambda: neighbor_graph(X, 20).to_sparse(),
        lambda: KNeighborsTransformer(n_neighbors=15).fit_transform(X),
    ],
    ids=["dense", "infinite", "sparse", "with itself"],
)
def test_precomputed_distances_give_the_same_graph(form):
    assert_allclose(graph(form(), metric="precomputed").toarray(), graph(X).toarray(), atol=1e-4)


def test_square_distances_give_as_good_a_map(kind):
    embedding, direct = kind(metric="precomputed").fit_transform(DISTANCES), kind().fit_transform(X)
    assert kept(embedding, X) == pytest.approx(kept(direct, X), abs=0.03)
    found, best = (spearmanr(pdist(X), pdist(E)).statistic for E in (embedding, direct))
    assert found > best - 0.1


@pytest.mark.parametrize("reach", [np.inf, 5.5])
def test_new_rows_by_their_distances(kind, reach):
    """Within a radius, rows have unequal numbers of neighbours."""
    known = DISTANCES[:, :300]
    if reach < np.inf:
        known = sparse.csr_array(known * (known < reach))
    model = kind(metric="precomputed").fit(known[:300])
    placed = model.transform(known[300:])
    assert purity(model.embedding_, LABELS[:300]) == 1
    assert_array_equal(LABELS[cdist(placed, model.embedding_).argmin(axis=1)], LABELS[300:])
    with pytest.raises(ValueError, match="300"):
        model.transform(DISTANCES)


def test_a_short_row_has_only_its_own_neighbours():
    known = neighbor_graph(X).to_sparse().tolil()
    known[0, known.rows[0][3:]] = 0
    found = graph(known.tocsr(), metric="precomputed")
    assert_array_equal(found.toarray() > 0, (known + known.T).toarray() > 0)
    assert found.max() == pytest.approx(1)
    assert (found != found.T).nnz == 0


def test_too_few_stored_neighbours_shrink_the_setting():
    known = neighbor_graph(X, 14).to_sparse()
    assert purity(RereUMAP(metric="precomputed").fit_transform(known), LABELS) == 1  # one short
    for model in RereUMAP(n_neighbors=30), RereTSNE():
        with pytest.warns(UserWarning, match="too large for 14 neighbours"):
            assert purity(model.set_params(metric="precomputed").fit_transform(known), LABELS) == 1
    with pytest.raises(ValueError, match='init="pca" needs'):
        RereUMAP(metric="precomputed", init="pca").fit(known)


def test_folds_cut_both_axes_of_the_distances():
    model = make_pipeline(RereUMAP(metric="precomputed", n_epochs=20), KNeighborsClassifier())
    assert cross_val_score(model, DISTANCES, LABELS, cv=2).min() == 1


def test_files_keep_the_graph_only_with_the_rows(tmp_path):
    model, path = RereUMAP(metric="precomputed", n_epochs=5).fit(DISTANCES), tmp_path / "map"
    pyml.save(model, path, include_data=True)
    assert (pyml.load(path).graph_ != model.graph_).nnz == 0
    assert_array_equal(pyml.load(path).transform(DISTANCES + 1), model.transform(DISTANCES + 1))
    pyml.save(model, path, include_data=False)
    assert not hasattr(pyml.load(path), "graph_")
