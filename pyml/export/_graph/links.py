"""From scores to means and probabilities, as nodes of their own and in double precision."""

from collections.abc import Callable

import numpy as np

from pyml.export._graph.values import Value, node, where

# With this step the midpoint rule for erfc errs by exp(-(pi / step)^2), which is 7e-18. Its terms
# fall below that at pi / step.
STEP = 0.5
MIDPOINTS = np.arange(STEP / 2, np.pi / STEP, STEP)


def softmax(scores: Value) -> Value:
    return node("Softmax", scores, axis=1)


def _gumbel_distribution(scores: Value) -> Value:
    """1 - exp(-u) = 2 t / (1 + t) with t = tanh(u / 2), which keeps the digits of a small u."""
    t = node("Tanh", node("Exp", scores) / 2)
    return 2 * t / (1 + t)


def _normal_distribution(scores: Value) -> Value:
    """onnxruntime has Erf in float32 alone, so this takes an integral at the midpoints t.

    erfc(x) = 2 h x / pi * sum of exp(-t^2 - x^2) / (t^2 + x^2), plus what the poles at +-ix add
    while x < pi / h, which is 2 / (1 + exp(2 pi x / h)).
    """
    x = node("Min", node("Abs", scores) / np.sqrt(2), 30.0)  # beyond, the tail underflows
    squares = x * x + MIDPOINTS**2
    integral = (node("Exp", -squares) / squares).reduce("Sum").unsqueeze()
    poles = node("Reciprocal", 1 + node("Exp", 2 * np.pi / STEP * x))
    tail = STEP / np.pi * x * integral + where(x < np.pi / STEP, poles, 0.0)
    return where(scores > 0, 1 - tail, tail)


def _square_of_positive(scores: Value) -> Value:
    positive = node("Max", scores, 0.0)
    return positive * positive


INVERSE_LINKS: dict[str, Callable[[Value], Value]] = {
    "identity": lambda scores: scores,
    "log": lambda scores: node("Exp", scores),
    "logit": lambda scores: node("Sigmoid", scores),
    "inverse": lambda scores: node("Reciprocal", scores),
    "sqrt": _square_of_positive,
    "probit": _normal_distribution,
    "cloglog": _gumbel_distribution,
}
