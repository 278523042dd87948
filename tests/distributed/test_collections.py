"""What `fit`, `predict` and `transform` take, and what they refuse."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import pyml
from pyml.distributed import fit, predict, read_npy, transform
from tests.distributed.support import N_ROWS, assert_close, blocked, classification, regression
from tests.support import peak_bytes

X, Y = regression()
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(y=Y)
EXPECTED = pyml.RereRidge().fit(X, Y)


def assert_fits(features, targets, weights=None):
    model = fit(pyml.RereRidge(), features, targets, weights)
    assert_close(model, EXPECTED, "coef_ intercept_", 1e-10)
    return model


@pytest.mark.parametrize(
    "features",
    [
        da.from_array(X, (500, 2)),
        blocked(X),
        dd.from_pandas(FRAME[list("abcde")], 3),
        dd.from_pandas(FRAME[list("abcde")], 3).to_dask_array(),
    ],
    ids=["tiles", "uneven", "frame", "unknown sizes"],
)
@pytest.mark.parametrize(
    "targets",
    [Y, FRAME["y"], blocked(Y, (0, 3, 1197, 0)), *(dd.from_pandas(FRAME["y"], n) for n in (3, 7))],
    ids=["array", "series", "other blocks", "3 partitions", "7 partitions"],
)
def test_rows_are_matched_by_position(features, targets):
    assert_fits(features, targets)


def test_a_single_weight():
    assert_fits(blocked(X), Y, 2)


def test_parquet_with_an_empty_partition(scheduler, tmp_path):
    noise = FRAME[:400].assign(y=1e9)
    dd.from_pandas(pd.concat([noise, FRAME], ignore_index=True), 4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame = frame[frame["y"] < 1e9]
    assert assert_fits(frame[list("abcde")], frame["y"]).feature_names_in_.tolist() == list("abcde")


def test_a_shuffled_frame_keeps_its_rows_paired(cluster):
    frame = dd.from_pandas(FRAME, 3).shuffle("a")
    assert_fits(frame[list("abcde")], frame["y"])


def test_zarr(tmp_path):
    da.from_array(X, (500, 2)).to_zarr(tmp_path / "X.zarr")
    assert_fits(da.from_zarr(tmp_path / "X.zarr"), Y)


def test_npy_files(scheduler, tmp_path):
    paths = [tmp_path / f"{name}.npy" for name in "abcy"]
    for path, array in zip(paths, [X[:700], X[:0], np.asfortranarray(X[700:]), Y], strict=True):
        np.save(path, array)
    assert_fits(read_npy(paths[:3], 300), read_npy(paths[3]))


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereRidge(),
        pyml.RereLogisticRegression(),
        pyml.RerePCA(2),
        pyml.KMeansPlusPlus(2, tol=0.01),
    ],
    ids=str,
)
def test_only_a_few_blocks_are_held_at_once(model):
    features = da.random.default_rng(0).random((160_000, 50), chunks=(4000, 50), dtype=np.float64)
    targets = features[:, 0] + features[:, 1] ** 4 * np.sin(1e4 * features[:, 2]) > 0.5
    assert (
        peak_bytes(lambda: fit(clone(model).set_params(n_jobs=2), features, targets))
        < features.nbytes / 4
    )


def test_the_bits_depend_on_the_blocks_alone(shared_client):
    def fitted(scheduler):
        with dask.config.set(scheduler=scheduler):
            centres = fit(pyml.KMeansPlusPlus(3, tol=0.01), blocked(X)).cluster_centers_
            return centres.tobytes(), fit(pyml.RereLinearSVM(), blocked(X), Y > 0).coef_.tobytes()

    assert fitted("synchronous") == fitted("threads") == fitted(shared_client)


def test_predictions_on_arrays(scheduler):
    labels = classification()[1]
    model = pyml.RereXGboost(3).fit(X, labels)
    for method in ("predict", "predict_proba"):
        lazy, expected = predict(model, blocked(X), method), getattr(model, method)(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert np.array_equal(lazy.compute(), expected)
    assert model.n_jobs is None


def test_predictions_on_blocks_of_unknown_size():
    features, model = blocked(X)[blocked(Y) > 0], pyml.KMeansPlusPlus(3).fit(X)
    assert np.array_equal(predict(model, features).compute(), model.predict(X[Y > 0]))
    assert np.array_equal(transform(model, features).compute(), model.transform(X[Y > 0]))


def test_predictions_on_frames(scheduler):
    table = FRAME.assign(town=np.where(Y > 0, "Ayr", "Bath")).set_index(FRAME.index + 5)
    model, frame = (
        pyml.RereRandomForest(3).fit(table, classification()[1]),
        dd.from_pandas(table, 3),
    )
    frame, table = frame[frame["y"] > 0], table[table["y"] > 0]
    expected = pd.DataFrame(model.predict_proba(table), table.index, model.classes_)
    pd.testing.assert_frame_equal(predict(model, frame, "predict_proba").compute(), expected)
    assert predict(model, frame).compute().tolist() == model.predict(table).tolist()


def test_predictions_join_their_frame():
    frame = dd.from_pandas(FRAME, 3)
    for table in frame, frame.clear_divisions(), frame.repartition(npartitions=1):
        joined = table.assign(guess=predict(EXPECTED, table[list("abcde")]))
        assert joined.divisions == table.divisions
        np.testing.assert_allclose(joined.compute()["guess"], EXPECTED.predict(X))


def test_transform_is_lazy_and_keeps_float32():
    def unreadable(block):
        raise AssertionError("computed too early")

    singles = X.astype(np.float32)
    model = pyml.RerePCA(2).fit(singles)
    lazy = transform(model, blocked(singles).map_blocks(unreadable, meta=singles[:0]))
    assert (lazy.shape, lazy.dtype) == ((N_ROWS, 2), np.float32)
    np.testing.assert_array_equal(transform(model, blocked(singles)), model.transform(singles))


def test_a_pipeline(scheduler):
    table, pipeline = FRAME[list("abcde")], make_pipeline(pyml.ZScoreScaler(), pyml.RereLasso())
    frame = dd.from_pandas(table, 3)
    predictions = predict(fit(clone(pipeline), frame, Y), frame).compute()
    np.testing.assert_allclose(predictions, pipeline.fit(table, Y).predict(table), atol=1e-9)


def test_predict_checks_the_model_and_the_columns_at_once():
    frame = dd.from_pandas(FRAME, 2)
    with pytest.raises(NotFittedError):
        predict(pyml.RereRidge(), frame)
    with pytest.raises(ValueError, match="missing: 'y'"):
        predict(pyml.RereRidge().fit(FRAME, Y), frame.drop(columns="y"))
    with pytest.raises(TypeError, match="transform"):
        transform(EXPECTED, blocked(X))


@pytest.mark.parametrize(
    "model",
    [pyml.RereRidge(), pyml.RereLinearSVM(), pyml.KMeansPlusPlus(), pyml.ZScoreScaler()],
    ids=str,
)
def test_infinity_is_named_by_column_and_block(cluster, model):
    table = FRAME.copy()
    table.loc[605, "c"] = np.inf
    with pytest.raises(ValueError, match=r"(?s)'c' of X contains infinity.* row 5.*block 1"):
        fit(model, dd.from_pandas(table, 2), Y > 0)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    "model", [pyml.RereRidge(), pyml.RereLinearSVM(), pyml.RereXGboost(1)], ids=str
)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((blocked(X), None), "requires y"),
        ((blocked(X), Y[1:] > 0), "y has 1199 rows"),
        ((blocked(X), da.from_array(Y[1:] > 0)), "y has 1199 rows"),
        ((dd.from_pandas(FRAME, 2), dd.from_pandas(FRAME["y"][2:] > 0, 2)), "y has 1198 rows"),
        ((blocked(X), np.where(Y > 0, 1, np.nan)), "y contains NaN"),
        ((blocked(X), Y > 0, np.zeros(N_ROWS)), "zero in every row"),
        ((blocked(X), Y > 0, -np.ones(N_ROWS)), "negative"),
        ((blocked(X[:0], (0, 0)), Y[:0]), "no rows"),
        ((blocked(Y), Y > 0), "2 dimensions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data(model, data, message):
    with pytest.raises(ValueError, match=message):
        fit(model, *data)


def test_bad_calls():
    with pytest.raises(TypeError, match="Dask array or DataFrame, not ndarray"):
        fit(pyml.RereRidge(), X, Y)
    with pytest.raises(TypeError, match="cannot train EnsembleClassifier"):
        fit(pyml.EnsembleClassifier(), blocked(X), Y > 0)
    with pytest.raises(TypeError, match="eval_set"):
        fit(pyml.RereRidge(), blocked(X), Y, eval_set=(X, Y))


def test_persisted_collections(cluster):
    frame = dd.from_pandas(FRAME, 3).persist()
    assert_fits(frame[list("abcde")], frame["y"])
    assert_fits(blocked(X).persist() + 0, blocked(Y).persist())
    assert_fits(blocked(X).persist(), frame["y"].persist())
