"""Each row meets its own target, and each column keeps its meaning."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask import delayed

import pyml
from pyml.distributed import fit, predict, transform
from tests.distributed.support import N_ROWS, assert_close, blocked, local_cluster, regression
from tests.distributed.test_source import Probe

X, Y = regression()
NAMES = list("abcde")
FRAME = pd.DataFrame(X, columns=NAMES).assign(y=Y, w=np.linspace(1, 3, N_ROWS))
SHUFFLED = FRAME.sample(frac=1, random_state=0)
EXPECTED = pyml.RereRidge().fit(FRAME[NAMES], Y, FRAME["w"])


def assert_fits(features, targets, weights):
    model = fit(pyml.RereRidge(), features, targets, weights)
    assert_close(model, EXPECTED, "coef_ intercept_", 1e-10)


def in_parts(data, *ends, reset=False):
    parts = [data.iloc[start:stop] for start, stop in zip((0, *ends), (*ends, None), strict=True)]
    return dd.from_map(lambda part: part.reset_index(drop=True) if reset else part, parts)


@pytest.mark.parametrize("labels", [SHUFFLED.index, "id" + SHUFFLED.index.astype(str)])
def test_a_frame_that_dask_sorted_is_matched_by_index(labels):
    table = SHUFFLED.set_axis(labels)
    features = dd.from_pandas(table[NAMES], 3)
    assert_fits(features, table["y"], table["w"])
    assert_fits(features, dd.from_pandas(table["y"], 3, sort=False), dd.from_pandas(table["w"], 5))


def test_methods_in_memory_match_a_sorted_frame_too():
    features, targets, weights = dd.from_pandas(SHUFFLED[NAMES], 3), SHUFFLED["y"], SHUFFLED["w"]
    assert_close(pyml.RereRidge().fit(features, targets, weights), EXPECTED, "coef_", 1e-10)
    model = pyml.KMeansPlusPlus(2).fit(features, None, weights)
    assert model.inertia_ == pytest.approx(-model.score(FRAME, None, FRAME["w"]))
    assert model.inertia_ == pytest.approx(-model.score(features, None, weights))


def test_rows_that_move_between_blocks_are_matched_by_index(cluster):
    assert_fits(dd.from_pandas(FRAME[NAMES], 3).shuffle("a"), FRAME["y"], FRAME["w"])


@pytest.mark.parametrize("labels", [SHUFFLED.index // 2, SHUFFLED.index + 7])
def test_labels_that_cannot_be_matched_are_refused(labels):
    features = dd.from_pandas(SHUFFLED[NAMES].set_axis(labels), 3)
    with pytest.raises(ValueError, match="cannot be matched by index"):
        fit(pyml.RereRidge(), features, SHUFFLED["y"].set_axis(SHUFFLED.index // 2))


def test_labels_that_count_the_rows_of_each_block_mean_positions():
    features = in_parts(SHUFFLED[NAMES], 100, 700, reset=True)
    assert_fits(features, SHUFFLED["y"], in_parts(SHUFFLED["w"], 400, 800, reset=True))


def test_as_many_blocks_of_other_sizes(scheduler):
    features, targets = in_parts(FRAME[NAMES], 100, 700), in_parts(FRAME["y"], 400, 800)
    assert_fits(features, targets, da.from_array(FRAME["w"].to_numpy(), 400))
    assert_fits(features.to_dask_array(), targets.to_dask_array(), FRAME["w"])


def test_flags_with_gaps_that_dask_turns_into_text():
    table = pd.DataFrame({"flag": pd.Series([True, False, None] * 100, dtype=object)})
    y, frame = np.tile([5.0, -3.0, 1.0], 100), dd.from_pandas(table, 3)
    on_blocks = fit(pyml.RereRandomForestRegressor(5), frame, y)
    assert on_blocks.score(table, y) == pytest.approx(1)
    in_memory = pyml.RereRandomForestRegressor(5).fit(table, y)
    np.testing.assert_allclose(predict(in_memory, frame).compute(), y)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (pyml.RereRidge(), "predict"),
        (pyml.RerePCA(2), "transform"),
        (pyml.GMMClustering(), "predict"),
    ],
    ids=str,
)
def test_columns_are_matched_by_name(model, method):
    swapped = dd.from_pandas(FRAME[["y", *NAMES[::-1]]].assign(note="text"), 3)
    expected = getattr(model.fit(FRAME[NAMES], Y), method)(FRAME[NAMES])
    lazy = (transform if method == "transform" else predict)(model, swapped)
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-12)
    np.testing.assert_allclose(getattr(model, method)(swapped), expected, atol=1e-12)


def test_dates_and_text_are_predicted_lazily():
    table = pd.DataFrame({"day": pd.date_range("2020", periods=90), "town": ["Ayr", "Bath"] * 45})
    model = pyml.RereRandomForestRegressor(3).fit(table, Y[:90])
    assert np.array_equal(predict(model, dd.from_pandas(table, 2)).compute(), model.predict(table))


def test_a_validation_set_of_another_library_with_swapped_columns():
    features, model = dd.from_pandas(FRAME[NAMES], 3), pyml.RereXGboostRegressor(3)
    losses = [
        fit(model, features, Y, eval_set=(held, Y)).result_.validation_loss_history
        for held in (FRAME[NAMES], pl.DataFrame({name: FRAME[name] for name in NAMES[::-1]}))
    ]
    assert np.array_equal(*losses)


def test_a_further_vector_is_matched_as_y_is():
    source = fit(Probe(), dd.from_pandas(SHUFFLED[NAMES], 3), SHUFFLED["y"]).source
    for vector in SHUFFLED["w"], dd.from_pandas(SHUFFLED["w"], 2), blocked(FRAME["w"].to_numpy()):
        assert np.array_equal(source.in_row_order(vector, "offset"), FRAME["w"])


def test_partitions_may_list_their_columns_in_any_order():
    parts = [delayed(FRAME[NAMES][:500]), delayed(FRAME[NAMES[::-1]][500:])]
    assert_fits(dd.from_delayed(parts, FRAME[NAMES][:0], verify_meta=False), Y, FRAME["w"])


def test_a_cluster_that_scales_from_zero():
    with local_cluster(0, processes=False) as client, client.as_current():
        client.cluster.adapt(minimum=0, maximum=1, interval="20ms")
        assert_fits(blocked(X), Y, FRAME["w"])
