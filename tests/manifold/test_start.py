"""Each step of the start from the graph, against a dense reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist

from pyml import RereUMAP
from pyml.manifold._adjacency import Adjacency
from pyml.manifold._start.balance import SLACK, Forces, balanced_radius
from pyml.manifold._start.coarsening import aggregate, contract, find_components, smooth

pytestmark = pytest.mark.kernel


def adjacency(weights):
    matrix = sparse.csr_array(weights, dtype=np.float32)
    return Adjacency(matrix.indptr.astype(np.intp), matrix.indices.astype(np.int32), matrix.data)


def path(n):
    return np.eye(n, k=1) + np.eye(n, k=-1)


@pytest.fixture
def weights(rng):
    directed = rng.random((200, 200)) * (rng.random((200, 200)) < 0.02) + path(200) / 100
    return directed + directed.T


def test_components_and_their_depths(weights):
    expected = csgraph.connected_components(weights > 0.7)[1]
    labels, depths = find_components(adjacency(weights), 0.7)
    assert_array_equal(labels, expected)
    hops = csgraph.shortest_path(weights > 0.7)[np.unique(expected, return_index=True)[1]]
    assert_array_equal(depths, hops.max(axis=1, where=np.isfinite(hops), initial=0))


def test_groups_are_connected_and_their_weights_add_up(weights):
    groups = aggregate(adjacency(weights))
    assert np.bincount(groups).min() >= 2
    assert (
        csgraph.connected_components(weights * (groups == groups[:, None]))[0] == groups.max() + 1
    )
    members = np.eye(groups.max() + 1)[groups]
    coarse = contract(adjacency(weights), groups, np.argsort(groups))
    assert_allclose(coarse.matrix().toarray(), members.T @ weights @ members, rtol=1e-5)


def test_contraction_drops_the_nodes_without_a_group(weights):
    groups = np.maximum(np.arange(200, dtype=np.int32) - 50, -1)
    part = contract(adjacency(weights), groups, np.arange(50, 200))
    assert_allclose(part.matrix().toarray(), weights[50:, 50:], rtol=1e-6)


def test_smoothing(weights, rng):
    positions = rng.normal(size=(200, 4)).astype(np.float32)
    sweep = 0.3 * np.eye(200) + 0.7 * weights / weights.sum(axis=1)[:, None]
    expected = np.linalg.matrix_power(sweep, 3) @ positions
    assert_allclose(smooth(adjacency(weights), positions, 3, 2), expected, atol=1e-5)


def test_the_balance_of_springs_with_a_known_rest_length(rng):
    line = np.arange(300.0)[:, None]
    forces = Forces(lambda edges, *_: 4 - edges.mean(lambda squares: squares), 1, 1000, 0)
    found = balanced_radius(adjacency(path(300)), line / line.std(), 299, 1, forces, rng)
    assert found == pytest.approx(SLACK * 2 * line.std(), rel=0.07)
    capped = forces._replace(round_radius=10, radius_per_hop=0.1)
    found = balanced_radius(adjacency(path(300)), line / line.std(), 299, 1, capped, rng)
    assert found == pytest.approx(SLACK * 39.9)


@pytest.mark.parametrize("n_rows", [40, 700])
def test_the_spectral_start_is_the_laplacian_eigenmap(rng, n_rows):
    model = RereUMAP(init="spectral", n_epochs=0).fit(rng.random((n_rows, 2)) * [1.4, 1])
    weights = model.graph_.toarray().astype(float)
    vectors = linalg.eigh(weights, np.diag(weights.sum(axis=1)))[1][:, [-2, -3]]
    for found, true in zip(model.embedding_.T, vectors.T, strict=True):
        assert abs(np.corrcoef(found, true)[0, 1]) > 0.99


def test_the_start_unrolls_an_arc_into_a_line():
    t = np.linspace(0, 5, 500)
    start = RereUMAP(n_epochs=0).fit_transform(np.column_stack([np.cos(t), np.sin(t)]))
    assert np.corrcoef(pdist(start), pdist(t[:, None]))[0, 1] > 0.98


@pytest.mark.filterwarnings("ignore:.*too large")
@pytest.mark.parametrize("init", ["graph", "spectral"])
@pytest.mark.parametrize("n_axes", [1, 2, 100])
@pytest.mark.parametrize("n_rows", [1, 2, 3, 70])
def test_more_axes_than_nodes_and_graphs_without_shape(init, n_axes, n_rows):
    star = np.vstack([np.zeros(n_rows), np.eye(n_rows)])[:n_rows]
    for options in {}, {"n_neighbors": 1}, {"set_op_mix_ratio": 0}:
        embedding = RereUMAP(n_axes, init=init, n_epochs=5, **options).fit_transform(star)
        assert np.isfinite(embedding).all()
        assert len(np.unique(embedding, axis=0)) == n_rows
