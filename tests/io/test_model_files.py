"""A saved model comes back the same, and what cannot be saved is refused by name."""

import datetime
import json
import os
import pickle
import pickletools
import sys
import threading
import warnings
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyml
from pyml._base import Estimator
from pyml.io.model.values import SPLITTERS
from tests.contract.members import MEMBERS, respond
from tests.io.specimens import (
    FOLDER,
    IN_FORMAT_1,
    LABELS,
    LATEST,
    NUMBERS,
    SPECIMENS,
    TABLE,
    TARGET,
    fitted,
    probe,
)

PICKLES = FOLDER.with_name("pickles-0.1")
PICKLED_OUTPUTS = json.loads((PICKLES / "outputs.json").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pyml"


@pytest.fixture
def reload(path):
    def reload(model, include_data=True):
        pyml.save(model, path, include_data)
        return pyml.load(path)

    return reload


@pytest.mark.parametrize("member", MEMBERS, ids=str)
def test_round_trip(member, reload, path):
    X, y = member.data(60)
    assert repr(reload(member.new())) == repr(member.new())
    model = member.new().fit(X, y)
    loaded, first = reload(model), path.read_bytes()
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.get_params(deep=False) == model.get_params(deep=False)
    assert np.array_equal(respond(loaded, X + 0.1), respond(model, X + 0.1))
    reload(loaded)
    assert path.read_bytes() == first
    if hasattr(model, "partial_fit"):
        again = [respond(m.partial_fit(X[:40] * 2, y[:40]), X) for m in (loaded, model)]
        np.testing.assert_allclose(*again, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("member", MEMBERS, ids=str)
def test_a_default_file_predicts_the_same_and_holds_nothing_per_row(member, path):
    if member.needs_rows:
        pytest.skip("it needs its rows")
    for n_rows in (613, 1201):
        X, y = member.data(n_rows)
        model = member.new().fit(X, y)
        pyml.save(model, path)
        assert np.array_equal(respond(pyml.load(path), X + 0.1), respond(model, X + 0.1))
        with np.load(path) as archive:
            arrays = [archive[key] for key in archive if key != "model.json"]
        lengths = {length for array in arrays for length in array.shape}
        assert not lengths & {n_rows, (n_rows + 7) // 8}


@pytest.mark.parametrize("cls", [pyml.RereTSNE, pyml.RereUMAP])
def test_a_map_is_saved_only_once_its_rows_are_decided(cls, reload, path):
    model = make_pipeline(pyml.ZScoreScaler(), cls()).fit(np.random.default_rng(0).random((99, 3)))
    with pytest.raises(ValueError, match=f"{cls.__name__} needs its training rows.*include_data"):
        pyml.save(model, path)
    assert not path.exists()
    bare = reload(model, include_data=False)
    assert np.array_equal(bare[-1].embedding_, model[-1].embedding_)
    with np.load(path) as archive:
        assert all(archive[key].shape != (99, 3) for key in archive if key != "model.json")
    with pytest.raises(ValueError, match="include_data=False"):
        bare.transform(np.ones((1, 3)))
    pyml.save(bare, path)


@pytest.mark.parametrize("name", SPECIMENS)
def test_pickles_name_no_module_that_may_move(name):
    model = fitted(name)
    expected = probe(model, SPECIMENS[name][1])  # which also fills any caches
    data = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(data) if isinstance(word, str)}
    assert {word for word in words if word.startswith("pyml")} == {"pyml._state"}
    assert np.array_equal(probe(pickle.loads(data), SPECIMENS[name][1]), expected)


@pytest.mark.parametrize("name", PICKLED_OUTPUTS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_of_release_0_1_still_load(name):
    model = pyml.load_old_pickle(PICKLES / f"{name}.pickle")
    X = SPECIMENS[name][1] if name in SPECIMENS else TABLE if "boosting" in name else NUMBERS
    np.testing.assert_allclose(probe(model, X), PICKLED_OUTPUTS[name], rtol=1e-5, atol=1e-8)
    assert np.array_equal(probe(pickle.loads(pickle.dumps(model)), X), probe(model, X))
    if name == "subclass":
        assert model.label_ == "fitted by a subclass"
    with warnings.catch_warnings(action="ignore"):
        clone(model).fit(X, LABELS if is_classifier(model) else TARGET)


def test_every_estimator_has_a_specimen():
    public = (getattr(pyml, name) for name in pyml.__all__ if name[0].isupper())
    names = {cls.__name__ for cls in public if isinstance(cls, type) and issubclass(cls, Estimator)}
    assert set(SPECIMENS) == names | {"Pipeline"}


@pytest.mark.parametrize(
    ("folder", "name"),
    [(FOLDER, name) for name in IN_FORMAT_1] + [(LATEST, name) for name in SPECIMENS],
    ids=lambda value: getattr(value, "name", value),
)
def test_stored_files_still_load(folder, name, reload):
    model, expected = pyml.load(folder / f"{name}.pyml"), (folder / f"{name}.json").read_text()
    assert type(model).__name__ == name
    output = probe(model, SPECIMENS[name][1])
    np.testing.assert_allclose(output, json.loads(expected), rtol=1e-5, atol=1e-8)
    assert np.array_equal(probe(reload(model), SPECIMENS[name][1]), output)


@pytest.mark.parametrize(
    "levels",
    [
        ["a", "1", "\ud800"],
        [1, 2**70, 2.5],
        [True, b"\xff", (1, "a")],
        [datetime.date(2024, 1, 2), Decimal("1.50"), pd.Timestamp("2024-01-02 03:04", tz="UTC")],
        list(pd.cut([0, 5, 9], 3)),
    ],
    ids=["text", "numbers", "others", "dates", "intervals"],
)
def test_categories_keep_their_values(reload, levels):
    X = np.fromiter(levels * 10, object)[:, None]
    model = pyml.RereXGboostRegressor(5, categorical_features=range(1)).fit(X, [0, 1, 5] * 10)
    loaded = reload(model)
    assert loaded.categories_ == model.categories_
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert len(set(loaded.predict(X))) == 3


@pytest.mark.parametrize("dtype", [str, object, "S", np.int8, bool, np.float32])
def test_labels_keep_their_type(reload, dtype):
    y = (TARGET > 6).to_numpy().astype(int).astype(str if dtype is object else dtype).astype(dtype)
    model = pyml.RereRandomForest(2, class_weight={y[0]: 2}).fit(TABLE, y)
    loaded = reload(model)
    assert loaded.predict(TABLE).dtype == model.predict(TABLE).dtype
    assert np.array_equal(loaded.predict(TABLE), model.predict(TABLE))
    assert loaded.class_weight == model.class_weight
    assert np.array_equal(loaded.predict(TABLE.iloc[:, ::-1]), model.predict(TABLE))


DAYS = pd.date_range("2024-03-20", periods=30, tz="Europe/Berlin")  # the clocks change on the 31st


@pytest.mark.parametrize(
    "values",
    [
        pd.cut(DAYS, 3),
        pd.cut(DAYS.tz_localize(None), 3),
        pd.cut(DAYS.tz_convert("+05:30"), 3),
        pd.cut(DAYS - DAYS[0], 3),
        pd.cut(np.arange(30), 3),
    ],
    ids=["zoned", "naive", "offset", "durations", "numbers"],
)
def test_intervals_as_categories_and_as_labels(reload, values):
    X = pd.DataFrame({"band": values})
    model = reload(pyml.RereRandomForest(9).fit(X, values), include_data=None)
    assert list(model.predict(X)) == list(values)


@pytest.mark.parametrize("values", [DAYS, DAYS.tz_localize(None).to_period("D")])
def test_times_as_categories(reload, values):
    X = pd.DataFrame({"when": pd.Categorical(values.repeat(20))})
    model = pyml.RereRandomForestRegressor(5).fit(X, X["when"].cat.codes % 7)
    assert np.array_equal(reload(model, include_data=None).predict(X), model.predict(X))
    assert model.score(X, X["when"].cat.codes % 7) > 0.99


@pytest.mark.parametrize("seed", [np.random.RandomState, np.random.default_rng])
def test_parameters_that_are_objects(reload, seed):
    members = {"forest": pyml.RereRandomForest(2, categorical_features=TABLE.columns[2:])}
    model = pyml.EnsembleClassifier(
        pyml.EnsembleStrategy.VOTING, seed(1), estimators=members, cv=KFold(2), weights=np.ones(1)
    )
    loaded = reload(model)
    assert loaded.strategy is pyml.EnsembleStrategy.VOTING
    assert loaded.random_state.random() == model.random_state.random()
    assert loaded.fit(TABLE, LABELS).loss_ == model.fit(TABLE, LABELS).loss_


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters(reload, name):
    splitter = getattr(model_selection, name)(*[3] * bool(SPLITTERS[name]))
    assert repr(reload(pyml.RereXGboost(cv=splitter)).cv) == repr(splitter)


def test_pipelines_keep_their_output_format(reload):
    steps = make_pipeline(pyml.TableEncoder(), "passthrough", make_pipeline(pyml.ZScoreScaler()))
    model = steps.set_output(transform="pandas").fit(TABLE)
    assert reload(model).transform(TABLE).equals(model.transform(TABLE))


def test_the_rest_of_a_fit_survives(reload):
    several = pyml.RereLinearRegression(solver="gd").fit(NUMBERS, np.c_[TARGET, TARGET**2])
    assert repr(reload(several).summary(target=1)) == repr(several.summary(target=1))
    online = pyml.RereLinearSVM().partial_fit(sparse.csr_array(NUMBERS.to_numpy()), LABELS)
    coefs = [model.partial_fit(NUMBERS, LABELS).coef_ for model in (reload(online), online)]
    assert np.array_equal(*coefs)
    forest = pyml.RereRandomForest(5).fit(TABLE, LABELS)
    falls = [model.oob_permutation_importances(TABLE, LABELS) for model in (reload(forest), forest)]
    assert np.array_equal(*falls)


@pytest.mark.parametrize("kind", ["projected", "sparse", "one row"])
def test_maps_place_new_rows_as_before(reload, rng, kind):
    X = rng.normal(size=(3100, 3)) @ rng.normal(size=(3, 256))
    X = {"sparse": sparse.csr_array(np.eye(30, 2000)), "one row": X[:1]}.get(kind, X)
    model = pyml.RereUMAP(n_epochs=2, metric="cosine").fit(X.astype(np.float32))
    new = 0.5 + rng.normal(size=(5, X.shape[1]))
    assert (model._state.index.projection is not None) == (kind == "projected")
    assert np.array_equal(reload(model).transform(new), model.transform(new))


class MyRidge(pyml.RereRidge):
    pass


def my_solver(): ...


def annotated():
    model = pyml.RereRidge()
    model.note = "mine"
    return model


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (MyRidge(), "MyRidge"),
        (make_pipeline(StandardScaler(), pyml.RereRidge()), "StandardScaler"),
        (pyml.RereRidge(solver=my_solver), r"RereRidge\.solver .*my_solver"),
        (annotated(), "note"),
        ([pyml.RereRidge()], "list"),
    ],
)
def test_refusals_name_the_cause_and_keep_the_old_file(path, model, name):
    path.write_text("old")
    with pytest.raises(ValueError, match=f"{name}.*pickle"):
        pyml.save(model, path)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_the_old_file_alone(path, monkeypatch):
    def fail(descriptor):
        raise OSError("disk full")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        pyml.save(pyml.RereRidge(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_saving_over_a_file_that_is_being_read(path):
    pyml.save(pyml.RereRidge(1.0), path)
    reader = threading.Timer(0.1, path.open("rb").close)
    reader.start()
    pyml.save(pyml.RereRidge(2.0), path)
    reader.join()
    assert pyml.load(path).get_params() == pyml.RereRidge(2.0).get_params()


@pytest.mark.skipif(sys.platform != "win32", reason="other systems replace such files")
def test_a_file_that_stays_open_or_is_read_only_is_left_alone(path, monkeypatch):
    monkeypatch.setattr("pyml.io.model.archive.PATIENCE_SECONDS", 0.1)
    path.write_text("old")
    with path.open(), pytest.raises(PermissionError, match="has the model file open"):
        pyml.save(pyml.RereRidge(), path)
    path.chmod(0o400)
    with pytest.raises(PermissionError, match="read-only"):
        pyml.save(pyml.RereRidge(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix's permissions")
def test_saving_again_keeps_links_and_permissions(path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    pyml.save(pyml.ZScoreScaler().fit(NUMBERS), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert zipfile.is_zipfile(path)
    with np.load(path) as arrays:
        np.testing.assert_allclose(arrays["0"], NUMBERS.mean())
