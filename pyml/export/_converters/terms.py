"""The terms of a table, as the encoder gives them and as linear models weigh them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._data import GAP
from pyml._data.kinds import Category
from pyml._terms import Terms
from pyml.export._graph.levels import look_up
from pyml.export._graph.table import Table
from pyml.export._graph.times import with_times
from pyml.export._graph.values import Value, concatenate, is_gap, node, take, total, where


class TermGraph(NamedTuple):
    """`blocks` has the terms of numeric columns: matrices, and the position of each term."""

    terms: Terms
    encoded: Table
    blocks: list[tuple[Value, Indices]]

    @classmethod
    def of(cls, table: Table, terms: Terms) -> Self:
        encoded, coding = with_times(table, terms.columns), terms.coding
        if coding is None:
            return cls(terms, encoded, [(encoded.numbers(), np.arange(len(encoded)))])
        numeric = np.setdiff1d(np.arange(len(encoded)), list(coding.indicated))
        if not len(numeric):
            return cls(terms, encoded, [])
        numbers = encoded.select(numeric).numbers()
        gaps = is_gap(numbers)
        filled = where(gaps, coding.mean[numeric], numbers)
        if (coding.scale[numeric] != 1).any():
            filled /= coding.scale[numeric]
        blocks = [(filled, terms.starts[numeric])]
        if len(flagged := np.flatnonzero(coding.flags_gaps[numeric])):
            blocks.append((gaps.columns(flagged).astype(np.float64), terms.flags[numeric[flagged]]))
        return cls(terms, encoded, blocks)

    def scores(self, weights: Floats, intercepts: Floats) -> Value:
        """terms @ weights + intercepts. A level's weights are looked up, with no 0/1 columns."""
        padded = np.vstack([weights, np.zeros(weights.shape[1])])
        parts = [matrix @ weights[positions] for matrix, positions in self.blocks]
        parts += [self._entries(k, padded[table]) for k, table in self._tables.items()]
        # Numbers far from zero cancel with the intercept, before they can round the other parts.
        return total([parts[0] + intercepts, *parts[1:]])

    def matrix(self) -> Value:
        blocks = self.blocks.copy()
        for k, table in self._tables.items():
            term = self._entries(k, table.astype(np.int64)).unsqueeze()
            if len(own := self.terms.starts[k] + np.arange(self.terms.widths[k])):
                blocks.append((node("Equal", term, own).astype(np.float64), own))
        matrices, positions = zip(*blocks, strict=True)
        return concatenate(matrices).columns(np.argsort(np.concatenate(positions)))

    @property
    def _tables(self) -> dict[int, NDArray[np.integer]]:
        return {} if self.terms.coding is None else self.terms.term_tables

    def _entries(self, column: int, entries: NDArray[np.number]) -> Value:
        """Each row's entry, by its level or by the value of its calendar part."""
        if isinstance(kind := self.terms.columns.kinds.get(column), Category):
            return look_up(self.encoded, column, kind, entries)
        part = self.encoded.vector(column)
        return take(entries, where(is_gap(part), float(GAP), part).astype(np.int64))
