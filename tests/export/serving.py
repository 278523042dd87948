"""Runs an exported model as a server would: from what the model itself says of its inputs."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from pyml.export import to_onnx

FLOATS = {"tensor(double)": np.float64, "tensor(float)": np.float32}
METHODS = {
    "probabilities": "predict_proba",
    "scores": "decision_function",
    "distances": "transform",
    "log_density": "score_samples",
}


class Served:
    def __init__(self, model, **options):
        self.proto = to_onnx(model, **options)
        onnx.checker.check_model(self.proto, full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.proto.SerializeToString(), settings)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.metadata = {key: json.loads(text) for key, text in metadata.items()}
        self.types = {port.name: port.type for port in self.session.get_inputs()}

    def __call__(self, X, **known):
        feed = dict(known)
        for described in self.metadata["inputs"]:
            name = described["input"]
            if "column" in described:
                feed[name] = as_input(named(X)[described["column"]], self.types[name])
            elif name == "X":
                feed[name] = np.asarray(X, FLOATS[self.types[name]])
        names = [port.name for port in self.session.get_outputs()]
        return dict(zip(names, self.session.run(names, feed), strict=True))


def named(X):
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")


def as_input(column, onnx_type):
    if onnx_type == "tensor(string)":
        return np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)
    if onnx_type == "tensor(int64)":
        return column.to_numpy(f"{column.dtype.kind}8[us]").view(np.int64)
    return column.astype("Float64").to_numpy(FLOATS[onnx_type], na_value=np.nan)


def assert_same(model, X, tolerance=1e-7, **known):
    """On all rows, one row and none. `known` may hold an exposure and an offset."""
    dtype = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
    served = Served(model, dtype=dtype, **dict.fromkeys(known, True))
    main = "predict" if hasattr(model, "predict") else "transform"
    expected = {
        name: np.asarray(getattr(model, METHODS.get(name, main))(X, **known))
        for name in served(X, **known)
    }
    for rows in slice(None), slice(1), slice(0):
        outputs = served(X[rows], **{name: values[rows] for name, values in known.items()})
        for name, values in outputs.items():
            assert values.shape == expected[name][rows].shape
            if name == "label":
                assert_array_equal(values, expected[name][rows])
            else:
                size = np.abs(expected[name]).mean()
                assert_allclose(values, expected[name][rows], tolerance, tolerance * size)
    return served
