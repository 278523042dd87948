"""A booster's derived features and its linear term."""

from typing import Any

import numpy as np

from pyml._core.arrays import Floats
from pyml.export._graph.table import Table
from pyml.export._graph.values import Value, is_gap, node, take, where

OPERATORS = {"sum": "Sum", "product": "Mul", "ratio": "Div"}
CLIP_LIMIT = 3.0  # of a linear term's soft clip, in scales
HUGE = 1e100  # scales; it clips to the limit, and its square is finite


def derived_features(encoded: Table, derived: Any) -> list[Table]:
    lookups = [_lookup(encoded, lookup) for lookup in derived.lookups]
    pairs = [_pair(encoded, pair) for pair in derived.pairs]
    return [Table.of(feature.unsqueeze(), 1) for feature in lookups + pairs]


def linear_term(encoded: Table, term: Any) -> list[Value]:
    """The matrices whose sum it is."""
    parts = [_rows_of(table, encoded.vector(j)) for j, table in term.level_effects.items()]
    if len(term.columns):
        numbers = encoded.select(term.columns).numbers()
        gaps = is_gap(numbers)
        # soft_clip(z) = z / sqrt(1 + (z / CLIP_LIMIT)^2)
        z = node("Clip", where(gaps, 0.0, (numbers - term.centres) / term.scales), -HUGE, HUGE)
        clipped = z / node("Sqrt", 1 + z * z / CLIP_LIMIT**2)
        parts.append(clipped @ term.slopes - term.means.sum(axis=0))
        parts.append(gaps.astype(np.float64) @ term.gap_effects)
    return parts


def _lookup(encoded: Table, lookup: Any) -> Value:
    levels = encoded.vector(lookup.column)
    if lookup.partner is not None:
        partners = encoded.vector(lookup.partner)
        levels = where(partners < lookup.width, levels * lookup.width + partners, np.nan)
    return _rows_of(lookup.values, levels)


def _rows_of(table: Floats, levels: Value) -> Value:
    """The last row serves gaps, and any level that the table does not reach."""
    last = float(len(table) - 1)
    return take(table, where(levels < last, levels, last).astype(np.int64))


def _pair(encoded: Table, pair: Any) -> Value:
    sides = zip(pair.columns, pair.origins, pair.scales, strict=True)
    first, second = ((encoded.vector(j) - origin) / scale for j, origin, scale in sides)
    combined = node(OPERATORS[pair.operation], first, second)
    overflows = node("Abs", combined) > float(np.finfo(np.float32).max)
    return where(overflows, np.nan, combined.rounded_to_single())
