"""What a tree model's file holds, and what threads see during a refit."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyml
from pyml.tree._model.trees import categorical_splits


@pytest.fixture
def saved(tmp_path):
    def save(model, **options):
        pyml.save(model, tmp_path / "model.pyml", **options)
        return (tmp_path / "model.pyml").read_bytes(), pyml.load(tmp_path / "model.pyml")

    return save


@pytest.fixture
def customers():
    rows = np.arange(400)
    X = pd.DataFrame(
        {
            "plan": np.where(rows % 4, "basic", "premium"),
            "email": [f"user{row}@example.org" for row in rows],
            "band": pd.Categorical(["secret band"] * 400, ["secret band", "other"], True),
        }
    )
    return X, np.where(rows % 4, 1.0, 5.0)


def test_a_file_holds_no_level_that_no_split_uses(regressor, customers, saved):
    X, y = customers
    model = regressor(5).fit(X, y)
    content, loaded = saved(model)
    assert b"@example.org" not in content
    assert b"secret" not in content
    assert loaded.categories_ == {0: ["basic", "premium"], 1: [], 2: []}
    assert_array_equal(loaded.explain(X), model.explain(X))
    assert str(loaded.trees_[0]) == str(model.trees_[0])


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereXGboostRegressor(),
        pyml.RereXGboostRegressor(50, learning_rate=0.1),
        pyml.RereRandomForestRegressor(20),
    ],
)
@pytest.mark.parametrize("shared", [[], ["guest"], ["guest", "staff", "test"]])
def test_identifiers_are_not_learned_by_heart(model, shared, saved, rng):
    emails = np.array([f"user{row}@example.org" for row in range(900)], object)
    emails[: 15 * len(shared)], emails[100:200], emails[200] = shared * 15, None, emails[201]
    X = pd.DataFrame({"x": rng.normal(size=900), "email": emails})
    truth = X["x"] + 10 * (emails == "guest")
    content, loaded = saved(model.fit(X, truth + rng.normal(0, 0.3, 900)))
    assert b"@example.org" not in content
    assert loaded.score(X, truth) > 0.95
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(model.predict(X[100:]), model.predict(X[100:].assign(email="new")))


def test_levels_of_one_row_show_what_new_levels_do(regressor, rng):
    is_gap, names = rng.random(2000) < 0.02, np.char.add("n", rng.zipf(1.3, 2000).astype(str))
    X = pd.DataFrame({"name": np.where(is_gap, None, names), "x": 1.0})
    model = regressor(30).fit(X, 1.0 * is_gap)
    assert model.predict({"name": "new", "x": 1.0}) < 0.2


def test_levels_that_always_follow_the_gaps_are_dropped_too(customers, saved):
    X, y = customers[0][["email"]], np.arange(400) < 4
    model = pyml.RereRandomForest(1, bootstrap=False).fit(X, y)
    content, loaded = saved(model)
    assert content.count(b"@example.org") == 4
    assert_array_equal(loaded.predict(X), y)


def test_out_of_bag_rows_are_saved_only_on_request(customers, saved):
    model = pyml.RereRandomForestRegressor(5).fit(*customers)
    _, loaded = saved(model)
    assert loaded.oob_score_ == model.oob_score_
    assert not hasattr(loaded, "oob_prediction_")
    with pytest.raises(ValueError, match="include_data=True"):
        loaded.oob_permutation_importances(*customers)
    _, whole = saved(model, include_data=True)
    assert_array_equal(whole.oob_prediction_, model.oob_prediction_)
    assert_array_equal(*(m.oob_permutation_importances(*customers) for m in (whole, model)))


def test_several_targets_come_back(customers, saved):
    X, y = customers
    model = pyml.RereRandomForestRegressor(3).fit(X, np.column_stack([y, np.arange(400)]))
    assert_array_equal(saved(model)[1].predict(X), model.predict(X))


def test_format_1_with_more_levels_than_a_byte_holds():
    model = pyml.load(Path(__file__).with_name("forest-of-300-levels-format-1.pyml"))
    X, y = pd.DataFrame({"shop": [f"s{level}" for level in range(300)]}), np.arange(300) % 3
    assert_array_equal(model.predict(X), y)
    assert model.fit(X, y).score(X, y) == 1  # its oob_score=True meant "if there is a bootstrap"


@pytest.mark.parametrize("words", [[5, 1], [-5, 1], [-(2**31), 1], [-1, 2], [-1, -1], [1, 4]])
def test_a_set_that_leaves_its_array_or_its_levels_is_refused(words, customers):
    state = pyml.RereRandomForestRegressor(1).fit(*customers)._state
    assert len(categorical_splits(state.trees.nodes)) == 1
    state.check()
    damaged = replace(state, trees=replace(state.trees, level_sets=np.array(words, np.int32)))
    with pytest.raises(ValueError, match="do not agree"):
        damaged.check()


def test_threads_predict_from_one_model_during_refits(classifier):
    levels = np.array(list("abcdefgh"))
    X = pd.DataFrame({"level": np.tile(levels, 10)})
    tasks = (X, np.tile(levels, 10)), (X[:2], ["yes", "no"])
    model, is_done, answers = classifier(3, n_jobs=1), threading.Event(), set()
    expected = {tuple(model.fit(*task).predict(X)) for task in tasks}

    def refit():
        try:
            for task in tasks * 10:
                model.fit(*task)
        finally:
            is_done.set()

    (thread := threading.Thread(target=refit)).start()
    while not is_done.is_set():
        answers.add(tuple(model.predict(X)))
    thread.join()
    assert answers <= expected
