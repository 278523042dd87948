"""What users of t-SNE and UMAP see."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

from pyml import ML, RereTSNE, RereUMAP, neighbor_graph
from tests.manifold.support import groups, kept, purity
from tests.support import peak_bytes

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize(
    "model",
    [
        *(RereTSNE(n, method=method) for n in (1, 2, 3) for method in ("exact", "barnes_hut")),
        RereTSNE(method="grid"),
        RereTSNE(init="random", learning_rate=50),
        *(RereUMAP(n) for n in (1, 2, 3, 15)),
        *(RereUMAP(metric=metric) for metric in ("cosine", "correlation", "manhattan")),
        *(kind(init=init) for kind in (RereTSNE, RereUMAP) for init in ("spectral", "pca")),
        RereUMAP(init="random", min_dist=0, set_op_mix_ratio=0.5),
    ],
    ids=str,
)
def test_groups_stay_apart(model, rng):
    X, labels = groups(rng)
    embedding = model.fit_transform(X)
    assert embedding.shape == (len(X), model.n_components)
    assert purity(embedding, labels) > 0.98


def test_a_plane_keeps_its_neighbours_and_its_shape(kind, rng):
    X = rng.random((600, 2)) @ np.linalg.qr(rng.normal(size=(9, 2)))[0].T
    embedding = kind().fit_transform(X)
    assert kept(embedding, X) > 0.7
    assert spearmanr(pdist(X), pdist(embedding)).statistic > 0.85


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e8,
        lambda X: (X + 1e4).astype(np.float32),
        lambda X: X * 1e18,
        lambda X: X * 1e-30,
        lambda X: np.vstack([X, 1e20 * X[0]]),
    ],
    ids=["shifted", "shifted float32", "huge", "tiny", "an outlier"],
)
def test_awkward_data_keep_the_quality(kind, change, rng):
    X = groups(rng)[0]
    changed = kind().fit_transform(change(X))[: len(X)]
    assert kept(changed, X) == pytest.approx(kept(kind().fit_transform(X), X), abs=0.03)


def test_wide_sparse_rows(kind, rng):
    labels = np.arange(300) % 3
    X = rng.random((300, 3000)) < np.where(np.arange(3000) // 60 == labels[:, None], 0.3, 0.002)
    model = kind(metric="cosine").fit(sparse.csr_array(X[:270]))
    assert_array_equal(model.transform(X[:270]), model.embedding_)
    assert purity(model.transform(sparse.csr_array(X)), labels) > 0.98


def test_forty_far_components(kind, rng):
    X, labels = groups(rng, 40, 25, 50, apart=1000)
    assert purity(kind().fit_transform(X), labels) > 0.99


@pytest.mark.parametrize("X", [np.eye(20), np.eye(3), np.eye(2)], ids=len)
def test_few_rows_shrink_the_neighbourhood(X):
    # Equidistant rows are best served by a t-SNE map of no size at all.
    for model, least in (RereTSNE(), 0), (RereUMAP(n_neighbors=30), 0.01):
        with pytest.warns(UserWarning, match=f"too large for {len(X)} distinct rows"):
            assert pdist(model.fit_transform(X)).min() > least


def test_noise_does_not_collapse(kind, rng):
    X = rng.normal(size=(300, 50))
    embedding = kind().fit_transform(X)
    assert kept(embedding, X) > 0.2
    assert np.linalg.eigvalsh(np.cov(embedding.T))[0] > 0.3


def test_identical_rows(kind):
    model = kind().fit(np.ones((12, 3)))
    assert len(np.unique(model.transform(np.eye(3)), axis=0)) == 1
    assert np.isfinite(model.embedding_).all()


@pytest.mark.filterwarnings("ignore:.*too large")
def test_three_points_repeated(kind):
    X = np.eye(3)[np.arange(60_000) % 3]
    model = kind().fit(X[:600])
    assert pdist(np.unique(model.embedding_, axis=0)).min() > 0.1
    assert len(np.unique(model.embedding_, axis=0)) == 3
    assert peak_bytes(lambda: model.fit(X)) < 10 * X.nbytes


def test_copies_coincide_and_keep_their_neighbours(kind, rng):
    X = rng.normal(size=(100, 4))
    embedding = kind().fit_transform(np.vstack([X, X[[7] * 100]]))
    assert_array_equal(embedding, kind().fit_transform(X)[np.r_[:100, [7] * 100]])


def test_new_rows(kind, rng):
    X, labels = groups(rng)
    model = kind().fit(X[:300])
    before, placed = model.embedding_.copy(), model.transform(X[300:])
    assert_array_equal(labels[cdist(placed, before).argmin(axis=1)], labels[300:])
    assert_array_equal(model.transform(X[300:303]), placed[:3])
    assert_array_equal(model.transform(X[:300]), before)
    assert_array_equal(model.embedding_, before)


def test_a_row_between_two_groups_joins_one(kind, rng):
    X = rng.normal(size=(200, 2)) + np.repeat([[-50, 0], [50, 0]], 100, axis=0)
    model = kind().fit(X)
    assert cdist(model.transform([[0, 0]]), model.embedding_).min() < 1


def test_one_graph_serves_many_maps(kind, rng):
    X = groups(rng)[0]
    graph = neighbor_graph(X, 100, metric="manhattan")
    model = kind().fit(graph)
    assert_array_equal(model.embedding_, kind(metric="manhattan").fit_transform(X))
    assert_array_equal(model.transform(X), model.embedding_)
    with pytest.raises(ValueError, match=r"n_neighbors=\d+ or more, not 5"):
        kind().fit(neighbor_graph(X, 5))
    with pytest.raises(ValueError, match="that of the graph is 'manhattan'"):
        kind(metric="cosine").fit(graph)


def test_callback_and_progress(kind, rng, capsys):
    seen = []

    def watch(step, embedding):
        seen.append(embedding)
        return step == 7

    model = kind(callback=watch, verbose=True).fit(groups(rng)[0])
    assert model.n_iter_ == len(seen) == 7
    assert_array_equal(seen[-1], model.embedding_)
    assert not np.array_equal(seen[0], seen[2])
    assert "7/500" in capsys.readouterr().err


def test_a_given_start(rng):
    X, start = groups(rng)[0], rng.normal(size=(360, 2)).astype(np.float32)
    for model in RereTSNE(max_iter=0), RereUMAP(n_epochs=0):
        assert_allclose(model.set_params(init=start).fit_transform(X), start, atol=0.03)
        for bad in start[1:], start * np.nan, "tswspectral":
            with pytest.raises(ValueError, match="init"):
                model.set_params(init=bad).fit(X)


def test_a_start_with_all_points_in_one_place(kind, rng):
    X, labels = groups(rng)
    assert purity(kind(init=np.zeros((360, 2))).fit_transform(X), labels) > 0.98


def test_spread_and_min_dist_set_the_spacing(rng):
    X = groups(rng)[0]

    def spacing(**options):
        embedding = RereUMAP(**options).fit_transform(X)
        return np.median(np.sort(cdist(embedding, embedding))[:, 1])

    assert spacing(spread=10, min_dist=1) == pytest.approx(10 * spacing(), rel=0.15)
    assert spacing(min_dist=0.8) > 2 * spacing()


@pytest.mark.parametrize(
    "model",
    [
        RereTSNE(4),
        RereTSNE(3, method="grid"),
        RereTSNE(perplexity=0),
        RereTSNE(learning_rate="fast"),
        RereUMAP(min_dist=2),
        RereUMAP(metric="l2"),
        RereUMAP(callback=3),
        RereUMAP(target_weight=2),
        RereUMAP(target_metric="ordinal"),
        RereTSNE(early_exaggeration="strong"),
    ],
    ids=str,
)
def test_bad_parameters(model):
    with pytest.raises(ValueError, match=r"must be|needs"):
        model.fit(np.eye(100))


def test_factories(rng):
    X = groups(rng)[0]
    for factory in ML.dr.pca, ML.dr.svd, ML.dr.tsne, ML.dr.umap:
        assert factory(3).fit_transform(X).shape == (360, 3)
