"""Tensors as expressions, so that a graph is written like the NumPy code that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyml._core.arrays import Floats

CONSTANT, INPUT = "Constant", "Input"
# A step that takes temporary values for each row and part (a tree, a centre) works on so many of
# them at once. That bounds a batch's memory, and leaves few nodes to slow a single row.
VALUES_PER_ROW = 512

Operand: TypeAlias = "Value | ArrayLike"


@dataclass(eq=False, repr=False)
class Value:
    """The first output of an ONNX operator. Python's operators work on doubles.

    onnxruntime's optimiser drops an Add, Sub, Mul or Div whose constant rounds to 0 or 1 in
    float32, which can move a value across a threshold. The forms here give it no such node.
    """

    operator: str
    inputs: tuple["Value", ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)

    __array_ufunc__ = None  # so that NumPy leaves `array * value` to this class

    def __add__(self, other: Operand) -> "Value":
        return node("Sum", self, _doubles(other))

    def __sub__(self, other: Operand) -> "Value":
        return node("Sub", self, other) if isinstance(other, Value) else self + np.negative(other)

    def __rsub__(self, other: ArrayLike) -> "Value":
        return -self + other

    def __mul__(self, other: Operand) -> "Value":
        return self._scaled("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self._scaled("Div", other)

    def __neg__(self) -> "Value":
        return node("Neg", self)

    def __matmul__(self, matrix: Floats) -> "Value":
        return node("Gemm", self, _doubles(matrix))

    def __lt__(self, other: Operand) -> "Value":
        return node("Less", self, _doubles(other))

    def __gt__(self, other: Operand) -> "Value":
        return node("Greater", self, _doubles(other))

    __radd__, __rmul__ = __add__, __mul__

    def astype(self, dtype: DTypeLike) -> "Value":
        return node("Cast", self, to=np.dtype(dtype))

    def rounded_to_single(self) -> "Value":
        return self.astype(np.float32).astype(np.float64)

    def unsqueeze(self, axis: int = 1) -> "Value":
        """With a new axis of length 1. By default, a vector becomes a column."""
        return node("Unsqueeze", self, [axis])

    def columns(self, positions: ArrayLike) -> "Value":
        """A matrix for a list of positions, and a vector for one position."""
        return node("Gather", self, np.asarray(positions, np.int64), axis=1)

    def reduce(self, operation: str, axis: int = 1) -> "Value":
        """Such as "Sum" or "Max" along an axis, which goes."""
        return node(f"Reduce{operation}", self, [axis], keepdims=0)

    def argmax(self) -> "Value":
        """The first of each row's largest entries."""
        return node("ArgMax", self, axis=1, keepdims=0)

    def _scaled(self, operator: str, factor: Operand) -> "Value":
        if not isinstance(factor, Value) and np.size(factor) == 1:
            distance = abs(np.asarray(factor, np.float64).item() - 1)
            if 0 < distance < float(np.finfo(np.float32).eps):
                return node(operator, -self, _doubles(np.negative(factor)))
        return node(operator, self, _doubles(factor))


def node(operator: str, *inputs: Operand, **attributes: Any) -> Value:
    """An operator's result. Inputs that are not values become constants."""
    return Value(operator, tuple(map(_as_value, inputs)), attributes)


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    return node("Where", condition, chosen, otherwise)


def is_gap(value: Value) -> Value:
    return node("IsNaN", value)


def take(table: Operand, rows: Value) -> Value:
    """table[rows], where negative rows count from the end."""
    return node("Gather", table, rows, axis=0)


def concatenate(parts: Sequence[Value], axis: int = 1) -> Value:
    return parts[0] if len(parts) == 1 else node("Concat", *parts, axis=axis)


def total(parts: Sequence[Value]) -> Value:
    """The sum, taken in this order."""
    return reduce(Value.__add__, parts)


def zeros(rows_of: Value, n_columns: int) -> Value:
    """A matrix with as many rows as another has."""
    shape = node("Concat", node("Shape", rows_of, end=1), [n_columns], axis=0)
    return node("Expand", 0.0, shape)


def groups(n_parts: int, values_per_part: int) -> list[slice]:
    """Consecutive parts that together take about `VALUES_PER_ROW`."""
    size = max(1, VALUES_PER_ROW // values_per_part)
    return [slice(start, start + size) for start in range(0, n_parts, size)]


def _as_value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    array = np.asarray(operand)
    if array.dtype.kind == "i" and not isinstance(operand, np.ndarray):
        array = array.astype(np.int64)  # NumPy 1 has a narrower default on Windows
    return Value(CONSTANT, (), {"value": array})


def _doubles(operand: Operand) -> Operand:
    return operand if isinstance(operand, Value) else np.asarray(operand, np.float64)
