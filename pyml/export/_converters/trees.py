"""Forests and boosters."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyml._core.arrays import Floats
from pyml.export._converters.answers import Labels, Numbers
from pyml.export._converters.derived import derived_features, linear_term
from pyml.export._converters.leaves import leaf_sums
from pyml.export._graph.levels import look_up
from pyml.export._graph.links import INVERSE_LINKS, softmax
from pyml.export._graph.table import Table
from pyml.export._graph.times import with_times
from pyml.export._graph.values import Value, node


def forest(state: Any, table: Table) -> Labels | Numbers:
    means = _scores(state, table)
    if not len(state.classes):
        return _numbers(state, means)
    if (curve := state.calibration) is not None:
        means = softmax(node("Log", means + curve.floor) * curve.power + curve.biases)
    return Labels.of_probabilities(state.classes, means)


def booster(state: Any, table: Table, offsets: Value | None = None) -> Labels | Numbers:
    scores = _scores(state, table)
    if offsets is not None:
        scores += offsets
    if len(state.classes):
        return Labels.of_scores(state.classes, scores)
    if state.quantiles is None:
        return _numbers(state, INVERSE_LINKS[state.link](scores))
    return Numbers(_uncross(scores, state.quantiles), len(state.quantiles), is_flat=False)


def _uncross(scores: Value, quantiles: Floats) -> Value:
    """Each quantile gets the score that has its rank."""
    padded = node("Pad", scores, [0, 0, 1, 0])  # without any row, TopK crashes onnxruntime 1.24
    ordered = node("TopK", padded, [len(quantiles)], axis=1, largest=0)
    return node("Slice", ordered, [0], [-1]).columns(np.argsort(np.argsort(quantiles)))


def _numbers(state: Any, predictions: Value) -> Numbers:
    n_outputs = len(state.trees.base)
    return Numbers(predictions, n_outputs, is_flat=n_outputs == 1)


def _scores(state: Any, table: Table) -> Value:
    # This forgets the levels that no score depends on. Intervals, which may, are not exported.
    state = replace(state, intervals=None).without_data()
    trees, derived = state.trees, state.derived
    features = encoded = _encode(table, state)
    if derived is not None:
        features = Table.joined([encoded, *derived_features(encoded, derived)])
    sums: Value = leaf_sums(features, trees) + trees.base
    if derived is not None and derived.linear is not None:
        for term in linear_term(encoded, derived.linear):
            sums += term
    return sums if trees.divisor == 1 else sums / float(trees.divisor)


def _encode(table: Table, state: Any) -> Table:
    """The encoded columns, with NaN for a gap or an unseen level."""
    columns = state.columns
    encoded = with_times(table, columns)
    if numeric := [j for j in range(columns.n_features) if j not in columns.kinds]:
        encoded = encoded.replaced(numeric, table.select(numeric).numbers())
    for j, n_levels in columns.n_levels.items():
        codes = np.append(np.arange(n_levels), [np.nan, np.nan])
        encoded = encoded.replaced([j], look_up(table, j, columns.kinds[j], codes[:, None]))
    return encoded
