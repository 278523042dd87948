"""Blends of the answers of an ensemble's members."""

from typing import Any

import numpy as np

from pyml._data import encode_labels
from pyml.ensemble import EnsembleStrategy
from pyml.export._converters.answers import Labels, Numbers
from pyml.export._graph.links import softmax
from pyml.export._graph.values import Value, node, total


def blend_labels(state: Any, answers: dict[int, Labels]) -> Labels:
    """`answers` has those of the members that count, by position."""
    shares = {m: _shares(state, answer) for m, answer in answers.items()}
    if state.biases is None:
        return Labels.of_probabilities(state.classes, _mix(state, shares))
    logs = {m: node("Log", own + state.floor) for m, own in shares.items()}
    return Labels.of_probabilities(state.classes, softmax(_mix(state, logs) + state.biases))


def blend_numbers(state: Any, answers: dict[int, Numbers]) -> Numbers:
    counted = {
        m: node("Min", node("Max", answer.matrix, state.limits[m, :, 0]), state.limits[m, :, 1])
        for m, answer in answers.items()
    }
    blend = _mix(state, counted) + (0 if state.biases is None else state.biases)
    return Numbers(blend, state.limits.shape[1], state.is_one_target)


def _shares(state: Any, answer: Labels) -> Value:
    """A member's probabilities or its vote, with zeros for the classes that it has not seen."""
    n_own = len(answer.classes)
    shares = answer.probabilities
    if shares is None or state.strategy == EnsembleStrategy.VOTING:
        positions = np.arange(n_own, dtype=np.int64)
        shares = node("Equal", answer.best.unsqueeze(), positions).astype(np.float64)
    places = np.full(len(state.classes), n_own)
    known = encode_labels(answer.classes, None).codes_among(state.classes, "A member", "y")
    places[known] = np.arange(n_own)
    return node("Pad", shares, [0, 0, 0, 1]).columns(places)


def _mix(state: Any, outputs: dict[int, Value]) -> Value:
    return total([output * state.weights[m] for m, output in outputs.items()])
