"""Distances from elsewhere give the graph of the rows that they came from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsTransformer

from pyml import neighbor_graph
from pyml._data import Columns
from pyml._neighbors import search_graph

pytestmark = pytest.mark.kernel


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(80, 3))
    X[1] = X[0]
    return X


FORMS = {
    "dense": lambda X: cdist(X, X),
    "float32, by column": lambda X: np.asfortranarray(cdist(X, X), np.float32),
    "far pairs infinite": lambda X: np.where(cdist(X, X) < 3, cdist(X, X), np.inf),
    "with the row itself": lambda X: KNeighborsTransformer(n_neighbors=5).fit_transform(X),
    "without it": lambda X: neighbor_graph(X, 5).to_sparse(),
    "by column": lambda X: neighbor_graph(X, 9).to_sparse().tocsc(),
    "coordinates": lambda X: neighbor_graph(X, 9).to_sparse().tocoo(),
}


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_graph_of_the_rows(rows, form, scale):
    distances, true = FORMS[form](rows) * scale, neighbor_graph(rows, 5)
    graph = neighbor_graph(distances, 5, metric="precomputed")
    assert_allclose(graph.distances / scale, true.distances, rtol=1e-5, atol=1e-7)
    assert_allclose(rows[graph.indices], rows[true.indices])
    assert graph.indices[:2, 0].tolist() == [1, 0]


def test_new_rows(rows, rng):
    new, transformer = rng.normal(size=(9, 3)), KNeighborsTransformer(n_neighbors=5)
    graph = neighbor_graph(transformer.fit_transform(rows), 5, metric="precomputed")
    for distances in cdist(new, rows), transformer.transform(new):
        assert_allclose(graph.query(distances)[1], np.sort(cdist(new, rows))[:, :5], rtol=1e-6)
    with pytest.raises(ValueError, match="to only 3 other rows"):
        graph.query(transformer.set_params(n_neighbors=2).transform(new))
    with pytest.raises(ValueError, match="80 features"):
        graph.query(new)


def test_short_rows_are_padded_to_the_longest():
    distances = sparse.csr_array([[0, 2, 1, 0], [2, 0, 0, 0], [1, 0, 0, 4], [0, 0, 4, 0.0]])
    graph = search_graph(distances, Columns(4, None), 3, "precomputed", 1, 1)
    assert_array_equal(graph.indices, [[2, 1], [0, 0], [0, 3], [2, 2]])
    assert_array_equal(graph.distances, [[1, 2], [2, np.inf], [1, 4], [4, np.inf]])


def test_rounding_below_zero_is_a_distance_of_zero():
    distances = [[1e-8, -1e-16, 1], [-1e-16, -0.0, 1], [1, 1, 0]]
    assert_array_equal(neighbor_graph(distances, 1, metric="precomputed").distances.T, [[0, 0, 1]])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("distances", "cause"),
    [
        ([[0, 1, 2], [1, 0, 2]], "square matrix"),
        ([[0, 1], [np.nan, 0]], "NaN: row 1"),
        ([[0, 1], [-1, 0]], "Negative values in data: row 1"),
        ([[1, 0.2], [0.2, 1]], "not similarities"),
        ([[0, 1], [np.inf, 0]], "row 1 of X has no distance"),
    ],
)
def test_bad_distances(container, distances, cause):
    with pytest.raises(ValueError, match=cause):
        neighbor_graph(container(np.array(distances, float)), 1, metric="precomputed")
