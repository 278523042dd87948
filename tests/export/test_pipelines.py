"""Models that are made of steps, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import pyml
from pyml.export import to_onnx
from pyml.export._graph import protobuf
from tests.export.serving import Served, assert_same
from tests.io.specimens import NUMBERS, TARGET


def test_nested_steps(table, labels, new_rows):
    prepare = make_pipeline(pyml.TableEncoder(), pyml.ZScoreScaler(), pyml.RerePCA(6))
    steps = ["passthrough", prepare, None, pyml.KMeansPlusPlus(4), pyml.RereRandomForest(5)]
    model = Pipeline([(f"step{i}", step) for i, step in enumerate(steps)])
    assert_same(model.fit(table, labels), new_rows)
    assert_same(prepare, new_rows)


@pytest.mark.parametrize(
    "numbers", [["size", "stamp"], [0, -7], slice("size", "stamp"), slice(2), np.arange(8) < 2]
)
def test_column_transformer(numbers, table, target, new_rows):
    parts = [
        ("numbers", make_pipeline(pyml.TableEncoder(), pyml.ZScoreScaler()), numbers),
        ("none", pyml.RerePCA(), []),
        ("dropped", "drop", ["wait"]),
        ("as is", "passthrough", lambda X: ["sold", "size"]),
    ]
    columns = ColumnTransformer(parts, remainder="passthrough", transformer_weights={"numbers": 3})
    model = make_pipeline(columns.set_output(transform="pandas"), pyml.RereRidge())
    served = assert_same(model.fit(table, target), new_rows)
    assert set(table) - set(served.types) == {"wait"}


def test_column_transformer_of_an_array():
    columns = ColumnTransformer([("pca", pyml.RerePCA(1), [2, 0])], remainder=pyml.ZScoreScaler())
    assert list(assert_same(columns.fit(NUMBERS.to_numpy()), NUMBERS.to_numpy()).types) == ["X"]


def test_float32_is_rounded_between_steps(rng):
    """Odd numbers lie on the thresholds between even ones, so their last bit decides."""
    X = 2 * rng.integers(0, 50, (300, 2)).astype(np.float32)
    model = make_pipeline(pyml.ZScoreScaler(), pyml.RereRandomForestRegressor(3))
    assert_same(model.fit(X, rng.normal(size=300)), X + 1)


@pytest.mark.parametrize("values", [[1e-60, 3e-60], [-1 - 1e-9, 1 + 1e-9]])
def test_the_optimiser_drops_no_step_that_is_nearly_idle(values):
    X = np.array(values)[:, None]
    model = make_pipeline(pyml.ZScoreScaler(), pyml.MeanRangeScaler()).fit(X)
    assert_array_equal(Served(model)(X)["prediction"], model.transform(X))


class Shifted(pyml.RereRidge):
    def predict(self, X):
        return super().predict(X) + 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pyml.RereTSNE(perplexity=5, max_iter=150), "^RereTSNE cannot be exported"),
        (Shifted(), "^Shifted cannot be exported"),
        (make_pipeline(StandardScaler(), pyml.RereRidge()), "^StandardScaler cannot"),
        (pyml.EnsembleRegressor(estimators={"theirs": Ridge()}), "member 'theirs': Ridge cannot"),
        (ColumnTransformer([("z", StandardScaler(), [0])]), "transformer 'z': StandardScaler"),
    ],
    ids=lambda case: type(case).__name__,
)
def test_other_models_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        to_onnx(model.fit(NUMBERS, TARGET))


def test_a_search_stands_for_its_best_model():
    model = make_pipeline(pyml.ZScoreScaler(), pyml.RereRidge())
    search = GridSearchCV(model, {"rereridge__lambda2": [100, 0.01]}, cv=2)
    with pytest.raises(NotFittedError):
        to_onnx(search)
    assert_same(search.fit(NUMBERS, TARGET), NUMBERS)
    with pytest.raises(ValueError, match="refit=False"):
        to_onnx(search.set_params(refit=False).fit(NUMBERS, TARGET))


def test_bad_arguments():
    with pytest.raises(ValueError, match="not the class RereRidge"):
        to_onnx(pyml.RereRidge)
    with pytest.raises(NotFittedError):
        to_onnx(pyml.RereRidge())
    with pytest.raises(ValueError, match="needs a fitted model"):
        to_onnx(None)
    model = pyml.RereRidge().fit(NUMBERS, TARGET)
    with pytest.raises(ValueError, match="dtype must be"):
        to_onnx(model, dtype=np.int64)
    with pytest.raises(ValueError, match="RereRidge takes no offset"):
        to_onnx(model, offset=True)
    with pytest.raises(ValueError, match="exposure needs a log link"):
        to_onnx(pyml.RereGLM("gaussian").fit(NUMBERS, TARGET), exposure=True)
    with pytest.raises(ValueError, match="fitted to 3 columns, but the step before it gives 2"):
        to_onnx(make_pipeline(pyml.RerePCA(2).fit(NUMBERS), model))
    scaler = pyml.ZScoreScaler().set_output(transform="pandas").fit(NUMBERS[["c", "b", "a"]])
    with pytest.raises(ValueError, match="RereRidge was fitted to the columns in another order"):
        to_onnx(make_pipeline(scaler, model))


def test_columns_that_one_input_cannot_carry():
    X, y = pd.DataFrame({"size": ["1", "2", "3"] * 10}), np.arange(30)
    members = [pyml.RereRidge(), pyml.RereRidge(categorical_features=["size"])]
    with pytest.raises(ValueError, match="'size' is read both as numbers and as categories"):
        to_onnx(pyml.EnsembleRegressor("voting", estimators=members).fit(X, y))


@pytest.mark.parametrize("model", [pyml.RereRandomForest(40), pyml.RerePCA()], ids=repr)
def test_protobufs_limit(model, rng, monkeypatch):
    model.fit(rng.normal(size=(600, 150)), np.arange(600) % 2)
    size = to_onnx(model).ByteSize()
    monkeypatch.setattr(protobuf, "MOST_BYTES", int(1.2 * size))
    to_onnx(model)
    for limit in size - 1, size // 2:
        monkeypatch.setattr(protobuf, "MOST_BYTES", limit)
        with pytest.raises(ValueError, match="protobuf holds at most"):
            to_onnx(model)
