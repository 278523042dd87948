"""HDBSCAN against a naive reference and the hdbscan package, by every route."""

import hdbscan
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, squareform
from sklearn.datasets import load_digits, load_iris, make_moons
from sklearn.metrics import adjusted_rand_score

import pyml
from pyml import HDBSCANClustering
from pyml._data import Columns
from pyml._neighbors import search_graph
from pyml.cluster._density.forest import weights_of
from pyml.cluster._density.spanning import span_exactly, span_graph

SCIPY_NAMES = {"manhattan": "cityblock"}


def islands(rng, n_rows=900, n_columns=2, n_islands=6, noise=0.1):
    """Gaussians of unequal spread amid even noise, which has the label -1."""
    centres, spreads = rng.uniform(-20, 20, (n_islands, n_columns)), rng.uniform(0.3, 1, n_islands)
    y = np.where(rng.random(n_rows) < noise, -1, rng.integers(0, n_islands, n_rows))
    X = centres[y] + spreads[y, None] * rng.normal(size=(n_rows, n_columns))
    return np.where(y[:, None] < 0, rng.uniform(-25, 25, X.shape), X), y


def reachabilities(distances, min_samples):
    cores = np.sort(distances, axis=1)[:, min_samples]
    return np.maximum(distances, np.maximum.outer(cores, cores))


def naive_hdbscan(distances, min_size, min_samples):
    """Labels and exits by the definition: lower the level, and see which pieces are left."""
    pairs = np.c_[reachabilities(distances, min_samples).ravel(), distances.ravel()]
    levels, ranks = np.unique(pairs, axis=0, return_inverse=True)
    ranks, exits = ranks.reshape(distances.shape), np.empty(len(distances))

    def follow(rows, birth):
        """The best total stability of a cluster, and the clusters that reach it."""
        members, stability, pieces = rows, 0, [rows]
        while len(pieces) == 1:
            among = ranks[np.ix_(pieces[0], pieces[0])]
            rows, top = pieces[0], int(linkage(squareform(among, checks=False))[-1, 2])
            exits[rows] = level = levels[top, 0]
            n_pieces, piece_of = connected_components(among < top)
            pieces = [rows[piece_of == piece] for piece in range(n_pieces)]
            pieces = [piece for piece in pieces if len(piece) >= min_size]
            n_kept = len(pieces[0]) if len(pieces) == 1 else 0
            stability += (len(rows) - n_kept) * (1 / level - 1 / birth)
        below = [follow(piece, level) for piece in pieces]
        total = sum(value for value, _ in below)
        if birth < np.inf and stability >= total:
            return stability, [members]
        return total, [cluster for _, clusters in below for cluster in clusters]

    labels, clusters = np.full(len(distances), -1), follow(np.arange(len(distances)), np.inf)[1]
    for label, rows in enumerate(sorted(clusters, key=lambda rows: (-len(rows), rows[0]))):
        labels[rows] = label
    return labels, exits


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation"])
@pytest.mark.parametrize(("min_size", "min_samples"), [(2, 1), (5, 5), (12, 3), (8, 25)])
def test_against_the_definition(rng, metric, min_size, min_samples):
    X = islands(rng, 160, 4, 4)[0]
    distances = cdist(X, X, SCIPY_NAMES.get(metric, metric))
    np.fill_diagonal(distances, 0)
    labels, exits = naive_hdbscan(distances, min_size, min_samples)
    assert labels.max() > 0
    for name, given in (metric, X), ("precomputed", distances):
        model = HDBSCANClustering(min_size, min_samples, metric=name, allow_single_cluster=False)
        assert_array_equal(model.fit_predict(given), labels)
        assert_allclose(model.hierarchy_.row_distances, exits, rtol=2e-6)


@pytest.mark.kernel
def test_ties_follow_the_definition_in_any_row_order(rng):
    X = np.unique(islands(rng, 400)[0].round(), axis=0)
    for rows in np.arange(len(X)), rng.permutation(len(X)):
        model = HDBSCANClustering(4, 3, allow_single_cluster=False).fit(X[rows])
        assert_array_equal(model.labels_, naive_hdbscan(cdist(X[rows], X[rows]), 4, 3)[0])


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("n_columns", "min_samples", "decimals"),
    [(1, 3, 9), (2, 1, 9), (3, 40, 9), (9, 5, 9), (4, 7, 0)],
)
def test_the_spanning_tree_is_minimal(rng, n_columns, min_samples, decimals):
    X = np.unique(islands(rng, 1200, n_columns)[0].round(decimals), axis=0)
    expected = linkage(squareform(reachabilities(cdist(X, X), min_samples), checks=False))[:, 2]
    tree = span_exactly(X, "euclidean", min_samples, 3)
    assert_allclose(np.sort(tree.index.in_data_units(weights_of(tree.edges))), expected, rtol=1e-6)


@pytest.mark.kernel
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("form", ["euclidean", "manhattan", "cosine", "far apart", "sparse"])
def test_the_parts_of_a_graph_are_joined_by_their_nearest_pairs(rng, form, noise):
    """Without noise the graph is in pieces. With it, the graph links them by detours."""
    X, y = islands(rng, 1000, 30, 7, noise)
    metric = form if form in ("manhattan", "cosine") else "euclidean"
    X[y < 0] *= 1.5
    X += (form == "far apart") * 1e9 * (y[:, None] % 2)
    given = sparse.csr_array(np.c_[X, np.zeros((1000, 1100))]) if form == "sparse" else X
    graph = search_graph(given, Columns(given.shape[1]), 8, metric, 1.0, 2)
    tree = span_graph(graph, 5, 2)
    ends = np.argsort(graph.places)[[tree.edges["row"], tree.edges["other"]]]
    weights = tree.index.in_data_units(weights_of(tree.edges))
    expected = reachabilities(cdist(X, X, SCIPY_NAMES.get(metric, metric)), 5)
    assert_allclose(weights, expected[*ends], rtol=1e-5)  # no edge is invented
    found = np.full_like(expected, 2 * expected.max())
    found[*ends] = found[*ends[::-1]] = weights
    firsts = [np.flatnonzero(y == label)[0] for label in range(7)]
    levels = (squareform(cophenet(linkage(squareform(w, checks=False)))) for w in (found, expected))
    assert_allclose(*(level[np.ix_(firsts, firsts)] for level in levels), rtol=1e-5)


def test_the_graph_agrees_with_the_tree(rng):
    X = islands(rng, 5000, 24, 12)[0].astype(np.float32)
    graph, tree = (HDBSCANClustering(20, 5, algorithm=name).fit(X) for name in ("graph", "tree"))
    assert (graph.algorithm_, graph.n_clusters_) == ("graph", 12)
    assert adjusted_rand_score(graph.labels_, tree.labels_) > 0.999
    assert_array_equal(graph.predict(X), graph.labels_)


@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_a_neighbour_graph_in_place_of_x(rng, metric):
    X, y = islands(rng, 600, 20, noise=0)
    X = cdist(X, X) if metric == "precomputed" else X
    graph = pyml.neighbor_graph(X, 15, metric=metric)
    model = HDBSCANClustering(10).fit(graph)
    assert adjusted_rand_score(model.labels_, y) == 1
    assert_array_equal(model.predict(X), model.labels_)
    for options in {"min_samples": 16}, {"metric": "manhattan"}, {"algorithm": "tree"}:
        with pytest.raises(ValueError, match=next(iter(options))):
            HDBSCANClustering(**options).fit(graph)


TABLES = {
    "islands": lambda rng: islands(rng, 2000, 3)[0],
    "moons": lambda _: make_moons(400, noise=0.07, random_state=0)[0],
    "iris": lambda _: load_iris().data,
    # Whole numbers tie so often that the package disagrees with itself from one CPU to the next.
    "digits": lambda rng: load_digits().data[:900] + rng.normal(0, 1e-3, (900, 64)),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("options", [{}, {"min_samples": 4}, {"metric": "manhattan"}], ids=str)
def test_defaults_agree_with_the_hdbscan_package(rng, table, options):
    """It breaks ties between edges by the order of the rows, which moves a few of them."""
    X = TABLES[table](rng)
    peer = hdbscan.HDBSCAN(min_cluster_size=15, algorithm="generic", **options).fit(X)
    model = HDBSCANClustering(15, **options).fit(X)
    assert model.n_clusters_ == peer.labels_.max() + 1
    assert adjusted_rand_score(model.labels_, peer.labels_) > 0.97
    assert np.median(np.abs(model.probabilities_ - peer.probabilities_)) < 1e-5
    assert np.median(np.abs(model.outlier_scores_ - peer.outlier_scores_)) < 1e-5


@pytest.mark.parametrize(
    "options",
    [
        {"cluster_selection_method": "leaf"},
        {"cluster_selection_method": "leaf", "cluster_selection_epsilon": 0.15},
        {"cluster_selection_epsilon": 5.0},
        {"cluster_selection_epsilon": 99.0},
        {"cluster_selection_epsilon": 9.0, "allow_single_cluster": True},
        {"max_cluster_size": 100},
        {"metric": "cosine"},
    ],
    ids=str,
)
def test_options_agree_with_the_hdbscan_package(rng, options):
    """With min_samples=1 no edges tie, so every label must agree."""
    X = islands(rng)[0]
    peer = hdbscan.HDBSCAN(10, 1, algorithm="generic", **options).fit(X)
    model = HDBSCANClustering(10, 1, **options).fit(X)
    assert adjusted_rand_score(model.labels_, peer.labels_) == 1
    assert adjusted_rand_score(model.labels_, HDBSCANClustering(10, 1).fit_predict(X)) < 1
    assert_allclose(model.probabilities_, peer.probabilities_, atol=1e-5)


def test_new_rows(rng):
    X, y = islands(rng, 3000, 3)
    model = HDBSCANClustering(25).fit(X[:2000])
    peer = hdbscan.HDBSCAN(25, approx_min_span_tree=False, prediction_data=True).fit(X[:2000])
    labels, strengths = hdbscan.approximate_predict(peer, X[2000:])
    assert adjusted_rand_score(model.predict(X[2000:]), labels) > 0.98
    assert np.corrcoef(model.membership_strengths(X[2000:]), strengths)[0, 1] > 0.98
    scores = model.score_samples(X[2000:])
    assert np.median(scores[y[2000:] < 0]) < np.quantile(scores[y[2000:] >= 0], 0.01)
    far = [[1e6, 0, 0], [1e100, 0, 0]]
    assert_array_equal([model.predict(far), model.membership_strengths(far)], [[-1, -1], [0, 0]])
    assert_allclose(model.score_samples(far), -1, atol=1e-5)


def test_blocks_of_rows_change_nothing(rng, monkeypatch):
    X = islands(rng)[0]
    expected = HDBSCANClustering(20).fit(X).score_samples(X + 0.1)
    for module in "spanning", "state":
        monkeypatch.setattr(f"pyml.cluster._density.{module}.NEIGHBOURS_AT_ONCE", 3000)
    model = HDBSCANClustering(20).fit(X)
    assert_array_equal(model.score_samples(X + 0.1), expected)
    X[700, 1] = np.nan
    with pytest.raises(ValueError, match="row 700"):
        model.predict(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
def test_training_rows_get_their_own_results(rng, metric):
    X = islands(rng, 500, 3)[0]
    X = cdist(X, X) if metric == "precomputed" else X
    model = HDBSCANClustering(10, metric=metric).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.membership_strengths(X), model.probabilities_)
    assert_array_equal(model.score_samples(X), -model.outlier_scores_)


@pytest.mark.parametrize(("algorithm", "decimals"), [("tree", 0), ("tree", 9), ("graph", 9)])
def test_same_bits_on_any_threads(rng, algorithm, decimals):
    X = islands(rng, 8000, 5, 20)[0].round(decimals)
    one, many = (HDBSCANClustering(algorithm=algorithm, n_jobs=n).fit(X) for n in (1, 3))
    assert one.hierarchy_.to_frame().equals(many.hierarchy_.to_frame())
    assert_array_equal(one.labels_, many.labels_)
    assert_array_equal(one.probabilities_, many.probabilities_)


def test_sparse_distances(rng):
    X, y = islands(rng, 300, 5, 3, noise=0)
    distances = cdist(X, X)
    whole = HDBSCANClustering(10, metric="precomputed").fit(sparse.csr_array(distances))
    assert_allclose(whole.hierarchy_.births, HDBSCANClustering(10).fit(X).hierarchy_.births, 1e-6)
    graph = pyml.neighbor_graph(X, 12).to_sparse()
    model = HDBSCANClustering(10, metric="precomputed").fit(graph)
    assert adjusted_rand_score(model.labels_, y) == 1
    assert np.isinf(model.hierarchy_.births[model.hierarchy_.chosen]).all()
    with pytest.raises(ValueError, match=r"min_samples is 20.*12 other rows"):
        HDBSCANClustering(20, metric="precomputed").fit(graph)


def test_the_hierarchy_of_two_groups():
    """With min_samples=1 the levels are the gaps: 1 within one group, 2 within the other."""
    model = HDBSCANClustering(3, 1).fit([[0], [1], [2], [3], [103], [105], [107], [507]])
    hierarchy, result = model.hierarchy_, model.result_
    assert_array_equal([hierarchy.parents, hierarchy.sizes], [[-1, 0, 0], [8, 4, 3]])
    assert_allclose([hierarchy.births, hierarchy.deaths], [[np.inf, 100, 100], [100, 1, 2]], 1e-6)
    assert_allclose(hierarchy.stabilities, [7 / 100 + 1 / 400, 4 * 0.99, 3 * 0.49], 1e-6)
    assert_allclose(model.outlier_scores_, [0] * 7 + [1 - 1 / 400], atol=1e-6)
    assert str(hierarchy).splitlines()[2].split() == ["·", "1", "0", "4", "100", "1", "3.96", "0"]
    assert hierarchy.to_frame()["chosen"].tolist() == [False, True, True]
    assert (result.n_clusters, result.n_noise, result.cluster_sizes.tolist()) == (2, 1, [4, 3])
    assert str(result).splitlines()[-1].split() == ["noise", "1", "12.5%"]


def test_the_plot_of_the_hierarchy(rng, tmp_path):
    from matplotlib.figure import Figure

    model = HDBSCANClustering(20).fit(islands(rng)[0])
    pyml.save(model, tmp_path / "model", include_data=False)
    for drawn in model, pyml.load(tmp_path / "model"):
        ax = pyml.plot.cluster_hierarchy(drawn, ax=Figure().subplots())
        widths = [np.ptp(shape.get_paths()[0].vertices[:, 0]) for shape in ax.collections]
        assert_allclose(widths[1:], model.hierarchy_.sizes[1:])
        assert [text.get_text() for text in ax.texts] == list(map(str, range(model.n_clusters_)))
    ax = pyml.plot.cluster_hierarchy(model, max_nodes=3, ax=Figure().subplots())
    assert len(ax.collections) == 3


def test_files_hold_rows_only_on_request(rng, tmp_path):
    X, path = islands(rng, 3000)[0], tmp_path / "model"
    model = HDBSCANClustering(100).fit(X)
    with pytest.raises(ValueError, match="include_data"):
        pyml.save(model, path)
    pyml.save(model, path, include_data=False)
    bare = pyml.load(path)
    assert path.stat().st_size < 2 * len(X)
    assert str(bare.result_) == str(model.result_)
    assert not hasattr(bare, "labels_")
    with pytest.raises(ValueError, match="include_data=True"):
        bare.predict(X)
    pyml.save(model, path, include_data=True)
    assert_array_equal(pyml.load(path).score_samples(X + 0.1), model.score_samples(X + 0.1))


def test_dask_blocks_give_the_same_model(rng):
    import dask.array as da

    X = islands(rng)[0]
    model = pyml.distributed.fit(HDBSCANClustering(15), da.from_array(X, (200, -1)))
    assert_array_equal(model.probabilities_, HDBSCANClustering(15).fit(X).probabilities_)
    with pytest.raises(ValueError, match="no sample_weight"):
        pyml.distributed.fit(model, da.from_array(X), sample_weight=np.arange(len(X)))


@pytest.mark.parametrize(
    "options",
    [
        {"min_cluster_size": 1},
        {"min_samples": 0},
        {"metric": "chebyshev"},
        {"cluster_selection_method": "best"},
        {"cluster_selection_epsilon": -1},
        {"allow_single_cluster": "yes"},
        {"allow_single_cluster": None},
        {"max_cluster_size": 4},
        {"algorithm": "prims"},
        {"algorithm": "tree", "metric": "precomputed"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        HDBSCANClustering(**options).fit(1 - np.eye(9))
