"""Each plot draws the numbers that it is given, and users' text as it is."""

import io
from types import SimpleNamespace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import pyml
from pyml import plot

AWKWARD = [r"$\nonsense{$", "$5 to $10", "_hidden"]


@pytest.fixture
def ax():
    return mpl.figure.Figure().subplots()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 3)), columns=AWKWARD)
    return X, np.take(AWKWARD, np.digitize(X.iloc[:, 1], [-0.5, 0.5]))


def drawn_text(ax):
    out = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(out, format="svg")
    return out.getvalue()


@pytest.mark.parametrize(
    "name", ["confusion_matrix", "labelled_map", "importances", "shap_summary"]
)
def test_labels_stay_text(ax, table, name):
    X, y = table
    model = pyml.RereXGboost(3).fit(X, y)
    arguments = {"confusion_matrix": (y, y), "labelled_map": (X, y), "importances": (model,)}
    options = {"label": AWKWARD[0]} if name == "shap_summary" else {}
    assert getattr(plot, name)(*arguments.get(name, (model, X)), ax=ax, **options) is ax
    picture = drawn_text(ax)
    assert all(f">{label}</text>" in picture for label in AWKWARD)


def test_loss_history(ax, table):
    X, y = table
    booster = pyml.RereXGboost(5, early_stopping_rounds=2).fit(X, y)
    training, validation = plot.loss_history(booster, ax=ax).lines[:2]
    assert np.array_equal(training.get_ydata(), booster.train_loss_history_)
    assert np.array_equal(validation.get_ydata(), booster.validation_loss_history_)
    descent = pyml.RereRidge(solver="gd").fit(X, X.sum(axis=1))
    assert np.array_equal(
        plot.loss_history(descent, ax=ax).lines[-1].get_ydata(), descent.history_.loss
    )
    with pytest.raises(ValueError, match="solver='gd'"):
        plot.loss_history(pyml.RereRidge().fit(X, X.sum(axis=1)))


def test_predicted_against_actual_makes_its_own_axes():
    ax = plot.predicted_against_actual(pd.Series([1, 2, 4], name=AWKWARD[0]), [1, 3, 4])
    assert ax.collections[0].get_offsets().tolist() == [[1, 1], [2, 3], [4, 4]]
    assert f">actual {AWKWARD[0]}</text>" in drawn_text(ax)
    plt.close(ax.figure)


def test_confusion_matrix_has_true_labels_as_rows(ax):
    metrics = pyml.ClassificationMetrics.compute(list("aaab"), list("abbb"))
    texts = plot.confusion_matrix(metrics, ax=ax).texts
    assert {text.get_position(): text.get_text() for text in texts} == {
        (0, 0): "1",
        (1, 0): "2",
        (0, 1): "0",
        (1, 1): "1",
    }


def test_importances_put_the_largest_on_top(ax, table):
    plot.importances(pyml.RereXGboost(1).fit(*table), [0.2, 0.1, 0.7], top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [0.7, 0.2]
    assert [text.get_text() for text in ax.get_yticklabels()] == [AWKWARD[2], AWKWARD[0]]
    assert ax.yaxis_inverted()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("label", "sign"), [(None, 1), (False, -1)])
def test_shap_summary_explains_the_chosen_class(ax, table, form, label, sign):
    X = table[0].to_numpy()
    model = pyml.RereXGboost(3).fit(X, X[:, 1] > 0)
    dots = plot.shap_summary(model, form(X), label=label, top=1, ax=ax).collections[1]
    assert np.array_equal(dots.get_offsets()[:, 0], sign * model.explain(X)[:, 1])
    assert np.array_equal(np.argsort(dots.get_array()), np.argsort(X[:, 1]))


def test_silhouette(ax):
    result = pyml.cluster.silhouette_search([[0], [1], [50], [51], [100], [101]], 4)
    plot.silhouette(result, ax=ax)
    assert ax.lines[0].get_ydata().tolist() == result.scores.tolist()
    assert ax.get_title() == "best at k = 3"


def test_elbow(ax):
    plot.elbow(pyml.cluster.ElbowResult.of([1, 2, 3, 4, 5], [100, 50, 5, 4.5, 4]), ax=ax)
    assert ax.lines[0].get_ydata().tolist() == [100, 50, 5, 4.5, 4]
    assert ax.get_title() == "elbow at k = 3"


def test_explained_variance(ax):
    plot.explained_variance(SimpleNamespace(explained_variance_ratio_=[0.5, 0.25]), ax=ax)
    assert ax.lines[0].get_ydata().tolist() == [0.5, 0.75]
    with pytest.raises(ValueError, match="fitted model with explained_variance_ratio_"):
        plot.explained_variance(pyml.RereRidge())


def test_a_map_with_many_labels_or_with_numbers(ax, table):
    X = table[0].to_numpy()
    assert len(plot.labelled_map(X, np.arange(90) % 30, ax=ax).texts) == 30
    assert np.array_equal(plot.labelled_map(X, X[:, 2], ax=ax).collections[1].get_array(), X[:, 2])
    with pytest.raises(ValueError, match="labels has 2 rows"):
        plot.labelled_map(X, [0, 1], ax=ax)


def test_calibration_curve(ax):
    y, stated = np.take(AWKWARD, [0, 1, 1, 1, 0, 0, 0, 1]), np.repeat([0.6, 0.9], 4)
    plot.calibration_curve(y, stated, ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.6, 0.25], [0.9, 0.75]])
    assert AWKWARD[0] in drawn_text(ax)


def test_intervals(ax):
    plot.intervals([9, 1, 2], [3, 1, 2], [[2, 4], [0, 2], [1, 3]], ax=ax)
    assert ax.collections[-1].get_offsets().tolist() == [[2, 9]]
    assert ax.get_title() == "66.7% inside"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_partial_dependence_of_a_plane(ax, rng, form):
    X = rng.normal(size=(200, 3))
    model = pyml.RereLinearRegression().fit(form(X), X @ [1, 2, 3])
    x, y = plot.partial_dependence(model, form(X), 1, ax=ax).lines[0].get_data()
    assert (x[0], x[-1]) == (X[:, 1].min(), X[:, 1].max())
    np.testing.assert_allclose(y, 2 * x + X.mean(axis=0) @ [1, 0, 3])


def test_partial_dependence_on_levels_and_dates(ax, table):
    y = table[1]
    X = pd.DataFrame({"kind": y, "day": pd.date_range("2024-01-01", periods=90)}, index=[7] * 90)
    model = pyml.RereRandomForest(10, max_features=None).fit(X, y)
    plot.partial_dependence(model, X, "kind", label=AWKWARD[1], ax=ax)
    names = [text.get_text() for text in ax.get_xticklabels()]
    assert names[ax.lines[0].get_ydata().argmax()] == AWKWARD[1]
    assert AWKWARD[0] in drawn_text(ax)
    ax.clear()
    plot.partial_dependence(model, X.to_dict("list"), "day", label=AWKWARD[1], ax=ax)
    assert ax.lines[0].get_xdata()[0] == np.datetime64("2024-01-01")
    with pytest.raises(ValueError, match="no column 'night'"):
        plot.partial_dependence(model, X, "night")
