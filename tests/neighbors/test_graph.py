"""The neighbour graph, against all pairs in float64."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from pyml import neighbor_graph
from pyml._neighbors import build
from pyml._neighbors import recall as tuning

pytestmark = pytest.mark.kernel
METRICS = {name: name for name in ("euclidean", "cosine", "correlation")} | {
    "manhattan": "cityblock"
}


@pytest.fixture
def approximate(monkeypatch):
    monkeypatch.setattr(build, "ONE_CELL_ROWS", 400)
    monkeypatch.setattr(tuning, "CHEAP_TERMS", 0)


def true_distances(X, metric="euclidean", queries=None):
    distances = cdist(X if queries is None else queries, X, METRICS[metric])
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    return distances


def recall_of(indices, distances, true):
    """Also checks that the neighbours are different rows, in order, at the stated distances."""
    assert (np.diff(np.sort(indices), axis=1) > 0).all()
    assert (np.diff(distances, axis=1) >= 0).all()
    assert_allclose(distances, np.take_along_axis(true, indices, 1), rtol=2e-4, atol=1e-12)
    radii = np.sort(true)[:, indices.shape[1] - 1, None]
    return np.mean(distances <= radii * (1 + 2e-4) + 1e-12)


def curved(rng, n_rows, n_columns, n_factors=6):
    return np.tanh(rng.normal(size=(n_rows, n_factors)) @ rng.normal(size=(n_factors, n_columns)))


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("is_wide", [False, True])
def test_small_and_wide_sparse_data_are_exact(rng, metric, is_wide):
    X = rng.normal(size=(333, 1500 if is_wide else 7))
    X *= rng.random(X.shape) < (0.02 if is_wide else 1)
    X[1] = X[0] * (1 + 1e-9 * rng.random(X.shape[1]))
    graph = neighbor_graph(sparse.csr_array(X[:300]), 40, metric=metric)
    assert sparse.issparse(graph.index.rows) == is_wide
    assert recall_of(graph.indices, graph.distances, true_distances(X[:300], metric)) == 1
    assert recall_of(*graph.query(X[300:]), true_distances(X[:300], metric, X[300:])) == 1


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_mostly_constant_columns_are_searched_exactly_as_sparse_ones(rng, metric):
    X = rng.poisson(0.02, (640, 600)) * rng.uniform(0.5, 5, 600)
    X += rng.normal(0, 1e3, 600) * (metric != "cosine")
    X[1], X[2], X[3, 9], X[-1] = X[0], X[0] * (1 + 1e-9), 1e12, rng.normal(size=600)
    X, queries = X[:600], X[600:]
    graph = neighbor_graph(X, 10, metric=metric)
    assert sparse.issparse(graph.index.projected)
    assert recall_of(graph.indices, graph.distances, true_distances(X, metric)) == 1
    assert recall_of(*graph.query(queries), true_distances(X, metric, queries)) == 1


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", ["curved", "noise", "wide curved", "wide noise"])
def test_recall(rng, metric, kind):
    shape = 2200, 300 if "wide" in kind else 20
    X = rng.normal(size=shape) if "noise" in kind else curved(rng, *shape)
    X, queries = X[:2000], X[2000:]
    graph = neighbor_graph(X, 10, metric=metric)
    assert (graph.index.projection is not None) == (kind == "wide curved" and metric != "manhattan")
    recall = recall_of(graph.indices, graph.distances, true_distances(X, metric))
    assert recall >= 0.95
    assert graph.recall == pytest.approx(recall, abs=0.015)
    indices, distances = graph.query(queries)
    assert recall_of(indices, distances, true_distances(X, metric, queries)) >= 0.95
    assert_array_equal(graph.query(queries[7:10])[0], indices[7:10])
    assert_array_equal(graph.query(X[:50])[0][:, 0], np.arange(50))
    assert_array_equal(neighbor_graph(X, 10, metric=metric, n_jobs=1).indices, graph.indices)


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_columns", [5, 12], ids=["tree", "cells"])
def test_a_recall_of_one_is_exact(rng, metric, n_columns):
    X = curved(rng, 1500, n_columns, 3)
    graph = neighbor_graph(X, 10, metric=metric, recall=1)
    assert recall_of(graph.indices, graph.distances, true_distances(X, metric)) == 1


AWKWARD = {
    "far from zero": lambda X: X + 1e8,
    "huge": lambda X: X * 1e100,
    "tiny": lambda X: X * 1e-100,
    "far groups": lambda X: X * 1e-3 + 1e7 * (np.arange(len(X)) % 3)[:, None],
    "an outlier": lambda X: np.vstack([X[1:], X[0] * 1e25]),
    "copies": lambda X: X[np.arange(len(X)) % 3],
    "some copies": lambda X: np.vstack([X, X[:100], X[[0] * 50]]),
    "a lattice": lambda X: np.round(2 * X),
}


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("n_columns", [6, 12, 260])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data(rng, case, n_columns):
    X = AWKWARD[case](curved(rng, 700, n_columns))
    graph, unit = neighbor_graph(X, 10), 1e-100 if case == "tiny" else 1
    assert recall_of(graph.indices, graph.distances / unit, true_distances(X) / unit) >= 0.95


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("shape", [(600, 5), (200, 3000)])
def test_rows_of_zeros_under_cosine(rng, shape):
    X = rng.random(shape) * (rng.random(shape) < 20 / shape[1])
    X[:30] = 0
    graph = neighbor_graph(sparse.csr_array(X), 35, metric="cosine")
    true = np.nan_to_num(true_distances(X, "cosine"), nan=1, posinf=np.inf)
    true[:30, :30] = np.diag(np.full(30, np.inf))
    assert recall_of(graph.indices, graph.distances, true) >= 0.95
    assert graph.to_sparse().nnz == 35 * len(X)


def test_the_graph_does_not_follow_later_changes_to_the_data(rng):
    X = rng.normal(size=(50, 3))
    graph, first = neighbor_graph(X, 3), X[:1].copy()
    X[:] = 0
    assert graph.query(first)[1][0, 0] == 0


def test_bad_input(rng):
    frame = pd.DataFrame(rng.normal(size=(9, 2)), columns=["a", "b"])
    for options, cause in [
        ({"n_neighbors": 9}, "n_neighbors, for 9 rows"),
        ({"n_neighbors": 2, "metric": "l2"}, "metric"),
        ({"n_neighbors": 2, "recall": 0}, "recall"),
    ]:
        with pytest.raises(ValueError, match=cause):
            neighbor_graph(frame, **options)
    with pytest.raises(ValueError, match="missing: 'a'"):
        neighbor_graph(frame, 2).query(frame[["b"]])
    with pytest.raises(ValueError, match="Column 'b' of X contains NaN"):
        neighbor_graph(frame.assign(b=np.nan), 2)
    with pytest.raises(ValueError, match="over 16 GB"):
        neighbor_graph(np.zeros((100_000, 1)), 50_000)


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize(("metric", "dtype"), [("euclidean", "f4"), ("cosine", "f8")])
@pytest.mark.parametrize("n_rounds", [0, 3], ids=["falling back", "refining"])
def test_rough_search_and_refinement(rng, monkeypatch, metric, dtype, n_rounds):
    monkeypatch.setattr(tuning, "REFINING_COST", 0)
    monkeypatch.setattr(tuning, "ROUGH_SHARE", 1)
    monkeypatch.setattr(build, "REFINEMENTS", n_rounds)
    rounds, refine = [], build.NeighborIndex.refine
    monkeypatch.setattr(build.NeighborIndex, "refine", lambda *a: rounds.append(1) or refine(*a))
    X = curved(rng, 3200, 20).astype(dtype)
    X, queries = X[:3000], X[3000:]
    graph = neighbor_graph(X, 12, metric=metric)
    assert bool(rounds) == bool(n_rounds)
    recall = recall_of(graph.indices, graph.distances, true_distances(X, metric))
    assert recall >= 0.96
    assert graph.recall == pytest.approx(recall, abs=0.015)
    assert recall_of(*graph.query(queries), true_distances(X, metric, queries)) >= 0.95
    assert_array_equal(neighbor_graph(X, 12, metric=metric, n_jobs=1).indices, graph.indices)


def test_rows_too_close_to_square_are_refused(rng):
    with pytest.raises(ValueError, match="Most rows of X differ by under"):
        neighbor_graph(np.append(1e-200 * rng.random(40), 1)[:, None], 3)


@pytest.mark.parametrize("n_columns", [7, 3000])
def test_constant_rows_under_correlation(rng, n_columns):
    X = rng.random((200, n_columns)) * (rng.random((200, n_columns)) < 20 / n_columns)
    X[:3] = [[0], [0.1], [-7]]
    graph = neighbor_graph(sparse.csr_array(X), 5, metric="correlation")
    assert_allclose(graph.distances[:3], [[0, 0, 1, 1, 1]] * 3, atol=1e-6)
