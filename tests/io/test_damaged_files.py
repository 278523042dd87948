"""Whatever is done to a model file, the outcome is a model that works or a `ValueError`."""

import io
import json
import os
import pickle
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import pyml
from tests.contract.members import respond
from tests.io.specimens import FOLDER, IN_FORMAT_1, SPECIMENS, fitted
from tests.support import peak_bytes

pytestmark = pytest.mark.kernel

ROUNDS = int(os.environ.get("PYML_FUZZ_ROUNDS", "40"))
NUMBERS = [-(2**31), -2, -1, 0, 1, 2, 3, 5, 9, 255, 2**31 - 1]
VALUES = [*NUMBERS, 2**70, 0.5, None, True, "x", [], {"float": "nan"}, {"dict": []}, {"array": 0}]


def unpack(name, folder=FOLDER):
    with np.load(folder / f"{name}.pyml") as archive:
        arrays = {key: archive[key] for key in archive if key != "model.json"}
        return json.loads(archive["model.json"]), arrays


def pack(path, manifest, arrays, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", json.dumps(manifest))
        for key, array in arrays.items():
            if not isinstance(array, bytes):
                np.save(stream := io.BytesIO(), array)
                array = stream.getvalue()
            archive.writestr(f"{key}.npy", array)
    return path


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def choose(rng, items):
    return items[rng.integers(len(items))]


def damage_manifest(rng, manifest, arrays):
    parent, key = choose(rng, list(places(manifest)))
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = choose(rng, VALUES)


def damage_shape(rng, manifest, arrays):
    array = arrays[key := choose(rng, list(arrays))]
    forms = [array[1:], array[..., 1:], array[:0], array.T, array[None], np.repeat(array, 2, -1)]
    arrays[key] = choose(rng, [*forms, np.ones(array.shape, choose(rng, "fdilB?U"))])


def damage_entry(rng, manifest, arrays):
    nodes = [array[field] for array in arrays.values() for field in array.dtype.names or ()]
    array = choose(rng, 4 * nodes + [a for a in arrays.values() if a.size and not a.dtype.names])
    special = [np.nan, np.inf, -np.inf, 1e300, -0.5] if array.dtype.kind == "f" else []
    with np.errstate(over="ignore"):
        value = np.array(choose(rng, NUMBERS + special)).astype(array.dtype)
    array.flat[rng.integers(array.size)] = value


def exercise(model, X, y):
    """Changed numbers may overflow, which is a ValueError too. Nothing else may go wrong."""
    uses = {"explain": (X,), "summary": (), "sample": (), "is_anomaly": (X,), "partial_fit": (X, y)}
    uses |= {"oob_permutation_importances": (X, y), "transform": (X,), "predict": (X,)}
    uses |= {"predict_interval": (X, 0.5), "predict_set": (X, 0.5)}
    model.max_iter = 3  # a changed tol may never be met
    with warnings.catch_warnings(action="ignore"):
        with suppress(ValueError):
            assert len(respond(model, X[:2])) == 2
        for method, arguments in uses.items():
            if hasattr(model, method):
                with suppress(ValueError):
                    getattr(model, method)(*arguments)


@pytest.mark.parametrize(
    ("version", "name"), [(1, name) for name in IN_FORMAT_1] + [(2, name) for name in SPECIMENS]
)
def test_files_that_are_well_formed_but_wrong(name, version, rng, tmp_path):
    if version == 2:
        pyml.save(fitted(name), tmp_path / f"{name}.pyml", include_data=True)
    original, n_refused = unpack(name, FOLDER if version == 1 else tmp_path), 0
    for number in range(ROUNDS):
        manifest, arrays = pickle.loads(pickle.dumps(original))
        (damage_manifest, damage_shape, damage_entry)[number % 3](rng, manifest, arrays)
        try:
            model = pyml.load(pack(tmp_path / "model", manifest, arrays))
        except ValueError:
            n_refused += 1
            continue
        exercise(model, *SPECIMENS[name][1:])
    assert 0 < n_refused < ROUNDS


def test_changed_bytes_never_change_the_model(rng, tmp_path):
    data, path = (FOLDER / "RereXGboost.pyml").read_bytes(), tmp_path / "model"
    X = SPECIMENS["RereXGboost"][1]
    expected = respond(pyml.load(FOLDER / "RereXGboost.pyml"), X)
    for position in rng.integers(len(data), size=5 * ROUNDS):
        changed = data[position] ^ rng.integers(1, 256)
        path.write_bytes(data[:position] + bytes([changed]) + data[position + 1 :])
        try:
            model = pyml.load(path)
        except ValueError:
            continue
        assert np.array_equal(respond(model, X), expected)
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(ValueError, match="not a sound pyml model file"):
        pyml.load(path)


@pytest.mark.parametrize(
    ("field", "value"),
    [("link", 0), ("link", 10**6), ("link", 3), ("rule", 3 << 2), ("rule", 2), ("rule", -2)],
)
def test_tree_indices_are_checked(tmp_path, field, value):
    manifest, arrays = unpack("RereXGboostRegressor")
    next(array for array in arrays.values() if array.dtype.names)[field][0] = value
    with pytest.raises(ValueError, match="do not agree"):
        pyml.load(pack(tmp_path / "model", manifest, arrays))


def test_a_row_count_past_64_bits_is_refused(tmp_path):
    pyml.save(fitted("RereLasso"), tmp_path / "RereLasso.pyml", include_data=True)
    manifest, arrays = unpack("RereLasso", tmp_path)
    statistics = next(parent for parent, key in places(manifest) if key == "total_weight")
    statistics["n_rows"] = 2**70
    with pytest.raises(ValueError, match="n_rows has the wrong type, shape or values"):
        pyml.load(pack(tmp_path / "model", manifest, arrays))


def test_absurd_sizes_are_refused_before_any_allocation(tmp_path):
    def refuse(message, *arguments):
        path = pack(tmp_path / "model", *arguments)
        with pytest.raises(ValueError, match=message):
            pyml.load(path)

    manifest, arrays = unpack("ZScoreScaler")
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    assert peak_bytes(lambda: refuse("do not fill", manifest, {"0": stream.getvalue()})) < 2**20
    refuse("compressed", manifest, arrays, zipfile.ZIP_DEFLATED)
    manifest["model"]["ZScoreScaler"]["n_features_in_"] = 10**15
    refuse("wrong type, shape|malformed", manifest, arrays)


def test_only_known_formats_classes_and_plain_arrays_load(tmp_path):
    manifest, arrays = unpack("ZScoreScaler")
    for message, *content in [
        ("newer pyml", manifest | {"format": 3}, arrays),
        ("'Popen', which this pyml does not know", manifest | {"model": {"Popen": {}}}, arrays),
        ("does not write", manifest, arrays | {"0": np.array([print], object)}),
    ]:
        with pytest.raises(ValueError, match=message):
            pyml.load(pack(tmp_path / "model", *content))
