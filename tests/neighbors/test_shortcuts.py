"""Each shortcut of the search, against the rows that it suits least."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from pyml import neighbor_graph
from pyml._neighbors import build, index, recall
from pyml._neighbors.projection import Projection

pytestmark = pytest.mark.kernel
N_RARE, K = 100, 15


def with_rare_group(rng, kind, n_rows, n_columns):
    """Most rows vary in the first half of the columns, and the first few in the last fifth."""
    X, n_used, n_other = np.zeros((n_rows, n_columns)), n_columns // 2, n_columns // 5
    X[:, :n_used] = np.tanh(rng.normal(size=(n_rows, 6)) @ rng.normal(size=(6, n_used)))
    used, other = X[:N_RARE, :n_used], X[:N_RARE, -n_other:]
    noise = rng.normal(size=other.shape)
    if kind == "apart":
        used[:], other[:] = 2, 0.2 * noise
    elif kind == "in the middle":
        used[:], other[:] = 0, 0.2 * noise
    elif kind == "tight":
        used[:], other[:] = X[-1, :n_used], 1e-4 * noise
    elif kind == "scattered, in fives":
        other[:] = np.repeat(3 * noise[::5], 5, axis=0)
    elif kind == "wild":
        other[:, 0] = 1e9 * noise[:, 0]
    return X


def recalls(distances, queries, X, skip):
    radii = np.sort(cdist(queries, X))[:, K - 1 + skip, None]
    return (distances <= radii * (1 + 1e-4)).mean(axis=1)


@pytest.mark.parametrize("n_columns", [40, 300])
@pytest.mark.parametrize("kind", ["apart", "in the middle", "tight", "scattered, in fives", "wild"])
def test_a_rare_group_is_found_as_well_as_the_rest(rng, kind, n_columns):
    X = with_rare_group(rng, kind, 6000, n_columns)
    X, new = X[10:], X[:10]
    graph = neighbor_graph(X, K)
    assert (graph.index.projection is not None) == (n_columns == 300)
    assert recalls(graph.distances[:90], X[:90], X, 1).mean() >= 0.96
    indices, distances = graph.query(new)
    assert recalls(distances, new, X, 0).mean() >= 0.95
    assert_array_equal(graph.query(new[3:4])[0], indices[3:4])


def test_a_projection_that_hides_every_group_is_dropped(rng):
    """The rows of a pair share a column of their own, but lie farthest apart in the first 120."""
    angles = (rng.uniform(0, 2 * np.pi, (1600, 1)) + np.array([0, 0.075])).reshape(-1, 1)
    waves, own = angles * np.arange(1, 61), 10 * np.repeat(np.eye(1600), 2, axis=0)
    X = np.hstack([np.cos(waves), np.sin(waves), own]).astype(np.float32)
    graph = neighbor_graph(X, 1)
    assert graph.index.projection is None
    assert np.mean(graph.indices[:, 0] == np.arange(3200) ^ 1) >= 0.95


def test_the_audit_sees_a_rare_group_that_was_harmed(rng, monkeypatch):
    X = with_rare_group(rng, "apart", 6000, 300)
    assert neighbor_graph(X, K).worst_recall > 0.85
    monkeypatch.setattr(Projection, "doubts", lambda _, listed, *rest: np.zeros(len(listed), bool))
    harmed = neighbor_graph(X, K)
    within = recalls(harmed.distances[:N_RARE], X[:N_RARE], X, 1).mean()
    assert within < 0.7 < 0.95 < harmed.recall
    assert harmed.worst_recall == pytest.approx(within, abs=0.15)


def test_rows_too_few_for_a_centre_find_each_other_beyond_the_tour(rng, monkeypatch):
    monkeypatch.setattr(recall, "FEWEST_STOPS", 4)
    X = np.zeros((20_000, 10))
    X[:, :2] = rng.random((len(X), 2))
    X[:20, 2] = 0.3
    graph = neighbor_graph(X, K)
    assert graph.index.n_stops < 20
    assert recalls(graph.distances[:20], X[:20], X, 1).mean() >= 0.97


@pytest.mark.parametrize("is_sorted", [False, True])
def test_cells_that_are_assigned_by_region(rng, monkeypatch, is_sorted):
    monkeypatch.setattr(build, "CELLS_PER_REGION", 4)
    monkeypatch.setattr(build, "CENTRES_TRIED", 12)
    monkeypatch.setattr(recall, "CHEAP_TERMS", 0)
    X = with_rare_group(rng, "apart", 8000, 20)
    X = X[np.argsort(X[:, 0])] if is_sorted else X
    graph = neighbor_graph(X, K)
    assert recalls(graph.distances[::20], X[::20], X, 1).mean() >= 0.96
    assert_array_equal(neighbor_graph(X, K, n_jobs=1).indices, graph.indices)


def test_more_neighbours_than_a_short_tour_passes(rng, monkeypatch):
    monkeypatch.setattr(recall, "FEWEST_STOPS", 1)
    X = rng.normal(size=(3100, 2)) @ rng.normal(size=(2, 10))
    rows, _ = neighbor_graph(X, 1).index.search(X[:5], 3000, 1)
    assert (np.diff(np.sort(rows), axis=1) > 0).all()


def test_the_full_scan_merges_its_slices(rng, monkeypatch):
    monkeypatch.setattr(index, "SLICE_ROWS", 500)
    monkeypatch.setattr(Projection, "doubts", lambda _, listed, *rest: np.ones(len(listed), bool))
    X = with_rare_group(rng, "apart", 3100, 260)
    assert recalls(neighbor_graph(X, K).distances[::31], X[::31], X, 1).min() == 1


def test_work_past_the_limits_is_refused(rng, monkeypatch):
    monkeypatch.setattr(build, "MAX_SPARSE_TERMS", 5e6)
    unrelated = sparse.eye_array(2000, format="lil")
    neighbor_graph(unrelated, K)
    unrelated[:, 0] = 1
    with pytest.raises(ValueError, match=r"2,000 such rows.*RereSVD"):
        neighbor_graph(unrelated, K)
    monkeypatch.setattr(build, "MAX_DENSE_TERMS", 3e8)
    neighbor_graph(rng.normal(size=(4000, 3)) @ rng.normal(size=(3, 30)), K)
    with pytest.raises(ValueError, match=r"Each of 4,000 rows.*RerePCA"):
        neighbor_graph(rng.normal(size=(4000, 30)), K)
