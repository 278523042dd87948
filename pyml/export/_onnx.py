"""A fitted model as an ONNX graph, which any program with onnxruntime can serve."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from pyml._base import state_of
from pyml._data import check_flag
from pyml._optional import require
from pyml.export._converters.answers import Labels
from pyml.export._converters.dispatch import answer, steps_of
from pyml.export._graph.inputs import Inputs
from pyml.export._graph.protobuf import Port, write_model
from pyml.export._graph.values import INPUT, Value, node, total
from pyml.linear import RereGLM
from pyml.tree import RereXGboost, RereXGboostRegressor

if TYPE_CHECKING:
    import onnx


def to_onnx(
    model: Any, *, dtype: DTypeLike = np.float64, exposure: bool = False, offset: bool = False
) -> "onnx.ModelProto":
    """The graph that computes a model's predictions, in double precision and without pyml.

    A model that was fitted to an array of numbers has one input, `X`. Any other has a vector for
    each column, under the column's name. The metadata entry `inputs` tells how to feed each.

    A classifier has the outputs `label` and `probabilities`, a clustering has `label`, and any
    other model has `prediction`.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted linear model, forest, booster, ensemble, scaler, `TableEncoder`, PCA, SVD, k-means
        or mixture. A pipeline may hold `ColumnTransformer` steps of these. A `GridSearchCV` or
        `RandomizedSearchCV` stands for its best model.
    dtype : float64 or float32, default float64
        The type in which numbers are fed. With float32, scalers and projections round their results
        to it, as they do in pyml.
    exposure, offset : bool, default False
        Add an input of that name, for a GLM or a booster whose `predict` is to be given one.

    Raises
    ------
    ValueError
        For a model, step or member that cannot be exported exactly, and for a graph over 2 GB.

    Examples
    --------
    >>> import onnxruntime
    >>> from pyml import RereLinearRegression
    >>> model = RereLinearRegression().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    >>> session.run(["prediction"], {"X": [[10.0]]})
    [array([21.])]
    """
    require("onnx", "to_onnx")
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"dtype must be float64 or float32, not {np.dtype(dtype)}.")
    if not (steps := steps_of(model)):
        raise ValueError(f"to_onnx needs a fitted model, not {model!r}.")
    first, last = steps[0], steps[-1]
    names = list(first.feature_names_in_) if hasattr(first, "feature_names_in_") else None
    inputs = Inputs(first.n_features_in_, names, is_single=np.dtype(dtype) == np.float32)
    known, offsets = _offsets(last, check_flag("exposure", exposure), check_flag("offset", offset))
    result = answer(steps, inputs.table, offsets)
    outputs = result.outputs()
    ports, described = inputs.connect(reserved={*outputs, *known})
    described += [{"input": name, "holds": port.description} for name, port in known.items()]
    metadata = {"inputs": json.dumps(described)}
    if isinstance(result, Labels):
        metadata["classes"] = json.dumps(result.plain_classes.tolist())
    return write_model(type(last).__name__, ports | known, outputs, metadata)


def _offsets(model: Any, exposure: bool, offset: bool) -> tuple[dict[str, Port], Value | None]:
    """The inputs for the known part of the scores, and that part: offset + log(exposure)."""
    if not (exposure or offset):
        return {}, None
    if not isinstance(model, RereGLM | RereXGboost | RereXGboostRegressor):
        name = "exposure" if exposure else "offset"
        raise ValueError(f"{type(model).__name__} takes no {name}; GLMs and boosters do.")
    state: Any = state_of(model)
    ports, parts = {}, []
    if exposure:
        if state.link != "log":
            raise ValueError(f"exposure needs a log link, not the {state.link} link; use offset.")
        ports["exposure"] = Port(Value(INPUT), np.float64, (), "what each mean is multiplied by")
        parts.append(node("Log", ports["exposure"].value).unsqueeze())
    if offset:
        n_scores = 1 if isinstance(model, RereGLM) else len(state.trees.base)
        value, shape = Value(INPUT), () if n_scores == 1 else (n_scores,)
        ports["offset"] = Port(value, np.float64, shape, "what is added to each raw score")
        parts.append(value if shape else value.unsqueeze())
    return ports, total(parts)
