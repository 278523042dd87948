"""Each step of the maps, against its formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, rel_entr

from pyml import RereTSNE, neighbor_graph
from pyml.manifold._bandwidths import fuzzy_weights, gaussian_weights
from pyml.manifold._barnes_hut import BarnesHut
from pyml.manifold._descent import Descent
from pyml.manifold._edges import Edges
from pyml.manifold._epochs import Epochs
from pyml.manifold._grid import GridRepulsion
from pyml.manifold._umap import fit_curve

pytestmark = pytest.mark.kernel


def padded(points):
    return np.pad(points, [(0, 0), (0, points.shape[1] % 2)]).astype(np.float32)


def gaps_and_closeness(positions):
    gaps = positions.astype(float)[:, None] - positions
    closeness = 1 / (1 + np.square(gaps).sum(axis=2))
    closeness[~gaps.any(axis=2)] = 0  # on a line, two points may share a spot
    return gaps, closeness


def repulsion_error(method, positions):
    gaps, closeness = gaps_and_closeness(positions)
    exact, out = np.einsum("ij,ijk->ik", closeness**2, gaps), np.zeros_like(positions)
    total = method.repel(positions, out)
    error = np.linalg.norm(out / total - exact / closeness.sum())
    return error / np.linalg.norm(exact / closeness.sum())


@pytest.fixture(scope="module", params=[1, 2, 3])
def real_map(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1003, 8)) + 3 * rng.normal(size=(10, 8))[rng.integers(0, 10, 1003)]
    return RereTSNE(request.param, max_iter=250).fit_transform(X)


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("zoom", [1e-5, 0.03, 0.2, 1])
def test_repulsion(real_map, zoom):
    positions, (n, n_axes) = padded(zoom * real_map), real_map.shape
    assert repulsion_error(BarnesHut(n, n_axes, 0, 2), positions) < 1e-5
    assert repulsion_error(BarnesHut(n, n_axes, 1e-9, 2), positions) < 1e-5  # walks the whole tree
    assert repulsion_error(BarnesHut(n, n_axes, RereTSNE().angle, 2), positions) < 0.02
    if n_axes == 2:
        assert repulsion_error(GridRepulsion(np.inf, None, 2), positions) < 0.02


def test_an_old_order_keeps_the_tree_accurate(real_map, rng):
    tree, positions = BarnesHut(*real_map.shape, 0.6, 2), padded(real_map)
    tree.repel(rng.permutation(positions), np.empty_like(positions))
    assert repulsion_error(tree, positions) < 0.02


def test_an_outlier_sends_the_grid_to_the_tree(rng):
    positions = padded(np.vstack([rng.normal(size=(300, 2)), [1e6, 0]]))
    assert repulsion_error(GridRepulsion(100, BarnesHut(301, 2, 0.5, 1), 1), positions) < 0.02


def test_the_grid_ignores_the_thread_count(rng):
    positions = padded(20 * rng.normal(size=(20_000, 2)))
    outs = np.empty((3, *positions.shape), np.float32)
    totals = {GridRepulsion(1e4, None, i + 1).repel(positions, outs[i]) for i in range(3)}
    assert len(totals) == 1
    assert_array_equal(outs[1:], outs[:2])


@pytest.mark.parametrize(
    "squares",
    [lambda u: u, lambda u: 1e3 + u, lambda u: 1e36 * u, lambda u: 10 ** (40 * u - 20)],
    ids=["plain", "near 1e3", "huge", "forty decades"],
)
def test_the_weights_reach_their_targets(rng, squares):
    gaps = np.sqrt(squares(np.sort(rng.random((50, 90))))).astype(np.float32)
    weights = gaussian_weights(gaps, 30, 1)
    assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(np.exp(entr(weights).sum(axis=1)), 30, rtol=1e-4)
    weights = fuzzy_weights(gaps, 4, 1)
    assert_allclose(weights.sum(axis=1), 4, rtol=1e-4)
    assert_array_equal(weights[:, 0], 1)


def test_tied_neighbours_share_the_weight():
    assert_array_equal(gaussian_weights(np.float32([[1, 1, 1, 1, 2]]), 2, 1), [[0.25] * 4 + [0]])


def random_edges(rng, n, of_sum, of_product):
    rows = neighbor_graph(rng.normal(size=(n, 4)), 11).distinct.rows
    weights, dense = rng.random(rows.shape, np.float32), np.zeros((n, n))
    np.put_along_axis(dense, rows, weights, axis=1)
    expected = of_sum * (dense + dense.T) + of_product * dense * dense.T
    return Edges(rows, weights, of_sum, of_product, 2), expected


@pytest.mark.parametrize("mix", [(1, 0), (1, -1), (0.3, 0.4)])
def test_edges(rng, mix):
    edges, expected = random_edges(rng, 100, *mix)
    assert_allclose(edges.graph.matrix().toarray(), expected, rtol=1e-6)
    assert_allclose(edges.graph.degrees, expected.sum(axis=1), rtol=1e-5)


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("n_axes", [2, 3])
def test_a_tsne_step_follows_the_gradient(rng, n_axes):
    edges, weights = random_edges(rng, 200, 1, 0)
    positions = padded(rng.normal(size=(200, n_axes)))
    gaps, closeness = gaps_and_closeness(positions)
    strengths = (3 * weights / 400 - closeness / closeness.sum()) * closeness
    descent = Descent(edges, positions.copy(), 2)
    descent.step(3, BarnesHut(200, n_axes, 0, 1).repel(positions, descent.repulsion), 10)
    expected = -0.8 * 10 * 4 * np.einsum("ij,ijk->ik", strengths, gaps)  # the first gain is 0.8
    assert_allclose(descent.positions - positions, expected, atol=1e-5)


def test_kl_divergence(rng):
    graph = neighbor_graph(rng.normal(size=(150, 4)), 30)
    model, joint = RereTSNE(perplexity=10).fit(graph), np.zeros((150, 150))
    weights = gaussian_weights(graph.distances.astype(np.float32), 10, 1)
    np.put_along_axis(joint, graph.indices, weights, axis=1)
    closeness = gaps_and_closeness(model.embedding_)[1]
    expected = rel_entr((joint + joint.T) / 300, closeness / closeness.sum()).sum()
    assert model.kl_divergence_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("n_axes", [2, 4, 10])
def test_umap_forces(rng, n_axes):
    """With 32 points the sample of the push is all of them. Adam's first step shows only signs."""
    edges, weights = random_edges(rng, 32, 1, -1)
    positions = padded(rng.normal(size=(32, n_axes)))
    gaps = gaps_and_closeness(positions)[0]
    squares = np.square(gaps).sum(axis=2) + 1e-10
    power = 1.5 * squares**0.9
    push = 5 / 32 * weights.sum(axis=1)[:, None] / (squares + 0.01)
    forces = np.einsum("ij,ijk->ik", (push - weights * power / squares) / (1 + power), gaps)
    epochs = Epochs(edges, positions.copy(), 1.5, 0.9, 0.1, rng, 1)
    epochs.run(0.1, 5)
    is_clear = np.abs(forces) > 2e-3
    assert is_clear.mean() > 0.9
    moves = (epochs.positions - positions)[is_clear]
    assert_allclose(moves, 0.1 * np.sign(forces[is_clear]), atol=1e-3)


def test_the_curve_has_its_published_parameters():
    assert fit_curve(0.1) == pytest.approx((1.577, 0.895), abs=1e-3)
