"""Writes expressions as an ONNX model. Only what some output needs is written."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pyml._optional import require
from pyml.export._graph.values import CONSTANT, INPUT, Value

if TYPE_CHECKING:
    import onnx

# The first versions with trees whose thresholds, leaves and sums are all doubles.
IR_VERSION, OPSETS = 10, {"": 21, "ai.onnx.ml": 5}
DOMAINS = {"LabelEncoder": "ai.onnx.ml", "TreeEnsemble": "ai.onnx.ml"}
N_OUTPUTS = {"StringSplit": 2, "TopK": 2}
MOST_BYTES = 2**31 - 1  # in one protobuf message
BYTES_PER_NODE = 400  # more than the names of any node and its attributes take


class Port(NamedTuple):
    """An input or an output. `shape` follows the axis of the rows."""

    value: Value
    dtype: DTypeLike
    shape: tuple[int, ...]
    description: str


def require_room(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise ValueError(
            f"The ONNX model would take {n_bytes / 1e9:.1f} GB or more, and protobuf holds at most "
            f"{MOST_BYTES / 1e9:.1f} GB. Use fewer or smaller trees, or serve a model file."
        )


def writable(text: str) -> str:
    """Without the lone surrogates that Python's text may hold and UTF-8 may not."""
    return text.encode(errors="backslashreplace").decode()


def write_model(
    title: str,
    inputs: Mapping[str, Port],
    outputs: Mapping[str, Port],
    metadata: Mapping[str, str],
) -> "onnx.ModelProto":
    helper = require("onnx.helper", "to_onnx")
    results = {name: Value("Identity", (port.value,)) for name, port in outputs.items()}
    values = _in_order(results.values())
    require_room(sum(map(_n_bytes, values)) + _text_bytes(metadata.values()))

    ports = ([_declare(*item) for item in side.items()] for side in (inputs, outputs))
    model: onnx.ModelProto = helper.make_model(
        helper.make_graph([], title, *ports),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="pyml",
        producer_version=import_module("pyml").__version__,
    )
    helper.set_model_props(model, dict(metadata))
    names = {port.value: name for name, port in inputs.items()}
    names |= {value: name for name, value in results.items()}
    free_names = (name for number in count() if (name := f"v{number}") not in inputs)
    for value in values:
        if value not in names:
            names[value] = next(free_names)
        if value.operator == CONSTANT:
            model.graph.initializer.append(_tensor(value.attributes["value"], names[value]))
        elif value.operator != INPUT:
            unused = [next(free_names) for _ in range(1, N_OUTPUTS.get(value.operator, 1))]
            written = model.graph.node.add(
                op_type=value.operator,
                domain=DOMAINS.get(value.operator),
                input=[names[operand] for operand in value.inputs],
                output=[names[value], *unused],
            )
            for name, content in value.attributes.items():
                _add_attribute(written, name, content)
    return model


def _in_order(results: Iterable[Value]) -> list[Value]:
    """Each value after its inputs. A long sum is too deep for recursion."""
    ordered: dict[Value, None] = {}
    stack = [(value, False) for value in results]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            ordered[value] = None
        elif value not in ordered:
            stack += [(value, True), *((operand, False) for operand in reversed(value.inputs))]
    return list(ordered)


def _declare(name: str, port: Port) -> Any:
    from onnx import helper

    element = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *port.shape], port.description)


def _tensor(array: Any, name: str | None = None) -> Any:
    from onnx import numpy_helper

    return numpy_helper.from_array(array, name)


def _is_integer_list(content: Any) -> bool:
    """An attribute takes an array of signed integers or of flags as a list, others as a tensor."""
    return isinstance(content, np.ndarray) and content.dtype.kind in "ib"


def _add_attribute(written: "onnx.NodeProto", name: str, content: Any) -> None:
    from onnx import AttributeProto, helper

    if _is_integer_list(content):  # the helper would check the type of each of millions
        integers = content.astype(np.int64).tolist()
        written.attribute.add(name=name, type=AttributeProto.INTS).ints.extend(integers)
        return
    if isinstance(content, np.ndarray):
        content = _tensor(content)
    elif isinstance(content, np.dtype):
        content = helper.np_dtype_to_tensor_dtype(content)
    written.attribute.append(helper.make_attribute(name, content))


def _n_bytes(value: Value) -> int:
    """A close upper bound on what a node or a constant takes."""
    n_bytes = BYTES_PER_NODE
    for content in value.attributes.values():
        if _is_integer_list(content) and value.operator != CONSTANT:
            # None is negative. Each has a tag, and a byte for every seven bits.
            n_bytes += content.size * (1 + (int(content.max(initial=1)).bit_length() + 6) // 7)
        elif isinstance(content, np.ndarray):
            n_bytes += _text_bytes(content) if content.dtype == object else content.nbytes
        elif isinstance(content, list):
            n_bytes += _text_bytes(content)
    return n_bytes


def _text_bytes(items: Iterable[object]) -> int:
    return sum(len(str(item).encode()) + 6 for item in items)  # with a tag and a length
