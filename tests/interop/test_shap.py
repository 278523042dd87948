"""`to_shap` gives what shap's own plots can draw."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import pyml
from pyml.export import to_shap

with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
    import shap  # it sets up its colours in a way that matplotlib is retiring

ROWS = np.arange(120)
TABLE = pd.DataFrame(
    {
        "area": np.where(ROWS % 11, ROWS * 7 % 50 + 0.5, np.nan),
        "price band": np.take(["$1_$5", "dear", None], ROWS % 3),
        "sold": pd.date_range("2024-03-01 09:30", periods=120, freq="49h", tz="Europe/Paris"),
        "rooms": ROWS % 4,
    }
)
TARGET = TABLE["area"].fillna(0) + 20 * (ROWS % 3 == 1) + ROWS / 4 + ROWS * 13 % 17
PLAIN = {"n_estimators": 8, "learning_rate": 0.3}
REGRESSORS = [
    pyml.RereLinearRegression(),
    pyml.RereLasso(0.1),
    pyml.RereRidge(),
    pyml.RereGLM("gaussian"),
    pyml.RereRandomForestRegressor(5),
    pyml.RereXGboostRegressor(**PLAIN),
    pyml.EnsembleRegressor(estimators=[pyml.RereRidge(), pyml.RereRandomForestRegressor(5)]),
]
CLASSIFIERS = [
    pyml.RereLogisticRegression(0, 0.1),
    pyml.RereLinearSVM(0.1),
    pyml.RereRandomForest(5),
    pyml.RereXGboost(**PLAIN),
    pyml.EnsembleClassifier(estimators=[pyml.RereXGboost(**PLAIN), pyml.RereRandomForest(5)]),
]


@pytest.fixture(autouse=True)
def no_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def drawn(plot, explanation):
    """The axes of a plot that has been rendered, and the labels of its rows."""
    pyplot.figure()
    plot(explanation, show=False)
    figure = pyplot.gcf()
    figure.canvas.draw()
    return figure.axes[0], {label.get_text().strip() for label in figure.axes[0].get_yticklabels()}


def sums(explanation):
    return explanation.values.sum(axis=1) + explanation.base_values


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_regressors(model):
    explanation = to_shap(model.fit(TABLE, TARGET), TABLE[TABLE.columns[::-1]].assign(extra=1))
    assert explanation.feature_names == list(TABLE)
    assert_array_equal(explanation.values, model.explain(TABLE)[:, :-1])
    assert_allclose(sums(explanation), model.predict(TABLE))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_classifiers(model, n_classes):
    model = clone(model).fit(TABLE, np.take(list("wxyz"), pd.qcut(TARGET, n_classes, labels=False)))
    explanation = to_shap(model, TABLE[:4])  # as many rows as columns and classes
    outputs = (getattr(model, "decision_function", None) or model.predict_proba)(TABLE[:4])
    if n_classes == 2:
        assert_allclose(sums(explanation), outputs.reshape(4, -1)[:, -1], atol=1e-9)
    else:
        assert_allclose(sums(explanation), outputs, atol=1e-9)
        assert_array_equal(explanation[:, :, "y"].values, model.explain(TABLE[:4])[:, 2, :-1])
        explanation = explanation[:, :, 2]
    assert drawn(shap.plots.beeswarm, explanation)[1] == set(TABLE)
    assert "dear = price band" in drawn(shap.plots.waterfall, explanation[1])[1]


def test_a_waterfall_shows_the_rows_own_cells():
    explanation = to_shap(pyml.RereRidge().fit(TABLE, TARGET), TABLE)
    assert drawn(shap.plots.waterfall, explanation[0])[1] >= {
        "nan = area",
        r"\$1_\$5 = price band",
        "2024-03-01 09:30 Europe/Paris = sold",
        "0 = rooms",
    }
    assert explanation.data[3].tolist() == [21.5, "$1_$5", np.datetime64("2024-03-07T11:30"), 3]


def test_a_beeswarm_colours_numbers_and_dates():
    explanation = to_shap(pyml.RereRidge().fit(TABLE, TARGET), TABLE)
    axes, _ = drawn(shap.plots.beeswarm, explanation)
    counts = [len(dots.get_array()) for dots in axes.collections if dots.get_array() is not None]
    assert sorted(counts) == [TABLE["area"].count(), len(TABLE), len(TABLE)]


def test_a_scatter_plot_of_text_with_gaps():
    explanation = to_shap(pyml.RereRidge().fit(TABLE, TARGET), TABLE)
    axes = shap.plots.scatter(explanation[:, "price band"], show=False)
    assert {label.get_text() for label in axes.get_xticklabels()} >= {"dear", "missing"}


def test_arrays_and_several_outputs(rng):
    X = rng.normal(size=(60, 3))
    model = pyml.RereXGboostRegressor(loss="quantile", quantile=[0.1, 0.9], **PLAIN).fit(X, X[:, 0])
    explanation = to_shap(model, sparse.csr_array(X))
    assert explanation.feature_names == ["x0", "x1", "x2"]
    assert explanation.output_names == ["quantile 0.1", "quantile 0.9"]
    assert_array_equal(explanation.data, X)
    assert_allclose(sums(explanation), model.predict(X))


def test_one_record():
    model = pyml.RereRidge().fit(TABLE, TARGET)
    explanation = to_shap(model, TABLE.iloc[1].to_dict())
    assert "dear = price band" in drawn(shap.plots.waterfall, explanation[0])[1]


def test_a_pipeline_is_explained_by_what_reaches_its_last_step():
    model = make_pipeline(pyml.TableEncoder(), make_pipeline(pyml.ZScoreScaler(), pyml.RereRidge()))
    explanation = to_shap(model.fit(TABLE, TARGET), TABLE)
    assert explanation.feature_names == model[0].get_feature_names_out().tolist()
    assert_allclose(sums(explanation), model.predict(TABLE))


def test_a_search_is_explained_by_its_best_model(rng):
    X = rng.normal(size=(60, 3))
    search = GridSearchCV(pyml.RereRidge(), {"lambda2": [100, 0.01]}, cv=2).fit(X, X[:, 0])
    explanation = to_shap(search, X)
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, search.predict(X))


def test_refusals():
    with pytest.raises(ValueError, match="KMeansPlusPlus has no explain"):
        to_shap(pyml.KMeansPlusPlus(2), TABLE)
    with pytest.raises(NotFittedError):
        to_shap(pyml.RereRidge(), TABLE)
