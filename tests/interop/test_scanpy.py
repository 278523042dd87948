"""UMAP's graph goes to scanpy, and scanpy's neighbours come to UMAP."""

import numpy as np
import pytest
import scanpy as sc

import pyml

LEIDEN = {"flavor": "igraph", "n_iterations": 2, "resolution": 0.2}


@pytest.fixture
def cells(rng):
    types = np.arange(600) % 4
    X = rng.normal(size=(600, 20)) + 3 * rng.normal(size=(4, 20))[types]
    return sc.AnnData(X.astype(np.float32)), types


def assert_finds(types, data):
    assert len(set(zip(types, data.obs["leiden"], strict=True))) == 4
    assert data.obs["leiden"].nunique() == 4


@pytest.mark.parametrize("n_copies", [0, 10])
def test_leiden_takes_the_graph_as_it_is(cells, n_copies):
    data, types = cells
    data.X[: 4 * n_copies : 4] = data.X[0]
    graph = pyml.RereUMAP().fit(data.X).graph_
    sc.tl.leiden(data, adjacency=graph, **LEIDEN)
    assert_finds(types, data)
    data.obsp["connectivities"] = graph
    sc.tl.leiden(data, obsp="connectivities", **LEIDEN)
    assert_finds(types, data)


def test_scanpys_distances_give_its_connectivities(cells):
    data = cells[0]
    sc.pp.neighbors(data)
    graph = pyml.RereUMAP(metric="precomputed").fit(data.obsp["distances"]).graph_
    np.testing.assert_allclose(graph.toarray(), data.obsp["connectivities"].toarray(), atol=1e-3)
