"""UMAP with a y."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from pyml import RereLogisticRegression, RereUMAP, neighbor_graph
from tests.manifold.support import groups, nearest, purity

X, LABELS = groups(np.random.default_rng(0), 3, 100, apart=0.4)
HIDDEN = np.arange(300) % 4 == 0


def graph(y, rows=X, **options):
    return RereUMAP(n_epochs=0, **options).fit(rows, y).graph_.toarray()


def test_classes_that_overlap_come_apart():
    assert purity(RereUMAP().fit_transform(X), LABELS) < 0.75
    for rows in X, neighbor_graph(X):
        assert purity(RereUMAP().fit_transform(rows, LABELS), LABELS) > 0.97


def test_the_weight_sets_what_is_left_between_classes():
    is_between = LABELS[:, None] != LABELS
    left = [graph(LABELS, target_weight=w)[is_between].sum() for w in (0, 0.1, 0.5, 1)]
    assert left == sorted(left, reverse=True)
    assert left[2] < 0.05 * left[0]
    assert left[3] < 1e-20


def test_a_pipeline_passes_y_unless_its_weight_is_zero():
    def mapped(**options):
        pipeline = make_pipeline(RereUMAP(n_epochs=5, **options), RereLogisticRegression())
        return pipeline.fit(X, LABELS)[0].embedding_

    assert_array_equal(mapped(), RereUMAP(n_epochs=5).fit_transform(X, LABELS))
    assert_array_equal(mapped(target_weight=0), RereUMAP(n_epochs=5).fit_transform(X))


@pytest.mark.parametrize(
    "y",
    [
        np.where(HIDDEN, np.nan, LABELS),
        np.where(HIDDEN, None, LABELS),
        [-1 if hidden else "abc"[label] for hidden, label in zip(HIDDEN, LABELS, strict=True)],
        pd.Series(np.array(["a", "b", "c"])[LABELS]).mask(HIDDEN),
        pd.Series(LABELS / 2, dtype="category").mask(HIDDEN),
        pd.Series(LABELS, dtype="Int64").mask(HIDDEN),
        np.where(HIDDEN, -1, LABELS)[:, None].repeat(2, axis=1),
    ],
    ids=["NaN", "None", "list", "text", "category", "nullable", "two columns"],
)
def test_every_way_to_leave_a_row_unlabelled(y):
    assert_array_equal(graph(y), graph(np.where(HIDDEN, -1, LABELS)))


@pytest.mark.parametrize("weight", [0.5, 1])
def test_unlabelled_rows_stay_with_their_neighbours(rng, weight):
    rows, labels = groups(rng, 3, 100)
    model = RereUMAP(target_weight=weight).fit(rows, np.where(HIDDEN, -1, labels))
    assert model.graph_.max(axis=1).toarray().min() == pytest.approx(1)
    assert purity(model.embedding_, labels) == 1


def test_labels_that_say_nothing_change_nothing():
    for y in np.full(300, -1), np.full(300, np.nan), np.full(300, 0.5):
        assert_allclose(graph(y), graph(None), atol=1e-6)


def test_minus_one_can_be_a_class():
    assert_array_equal(graph(np.where(LABELS, 1, -1)), graph(LABELS > 0))


def test_a_quantity_orders_the_map_whatever_its_scale():
    def error(embedding):
        return np.mean((X[nearest(embedding, 5), 0].mean(axis=1) - X[:, 0]) ** 2)

    assert error(RereUMAP().fit_transform(X, X[:, 0])) < error(RereUMAP().fit_transform(X)) / 3
    assert_array_equal(graph(np.exp(20 * X[:, 0])), graph(X[:, 0]))


@pytest.mark.parametrize(
    ("y", "metric", "expected"),
    [
        (None, "auto", None),
        (LABELS * 1000.0, "auto", "categorical"),
        (np.arange(300) % 100, "auto", "categorical"),
        (18 + np.arange(300) % 60, "auto", "l2"),
        (np.arange(300).astype("M8[D]") + 10_000, "auto", "l2"),
        (LABELS, "l2", "l2"),
        (LABELS / 3, "categorical", "categorical"),
    ],
)
def test_classes_are_told_from_quantities(y, metric, expected):
    assert RereUMAP(n_epochs=0, target_metric=metric).fit(X, y).target_metric_ == expected


def test_copies_that_disagree_count_as_unlabelled():
    rows = np.vstack([X, X[:1]])
    expected = graph(np.r_[-1, LABELS[1:], -1], rows)
    assert_array_equal(graph(np.r_[LABELS, 2], rows), expected)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (LABELS[1:], "299 rows"),
        (np.full(300, np.inf), "infinity"),
        (np.full(300, "a"), "must hold numbers"),
        (LABELS * 1j, "real numbers"),
        (np.zeros((300, 2, 2)), "vector or matrix"),
    ],
)
def test_bad_targets(y, cause):
    with pytest.raises(ValueError, match=cause):
        RereUMAP(target_metric="l2").fit(X, y)
