"""Turns the terms of a table back into its cells."""

from typing import Any

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Matrix
from pyml._data.dates import EPOCH, MICROSECOND, UTC_EPOCH, time_zone
from pyml._data.kinds import Date, Duration
from pyml._terms import Coding, Terms

IS_SET = 0.5  # a 0/1 column may have been through a model, such as PCA and back


def decode(matrix: Matrix, terms: Terms) -> Matrix:
    """Sparse terms of plain numbers stay sparse."""
    columns, coding = terms.columns, terms.coding
    assert coding is not None
    if sparse.issparse(matrix) and not columns.kinds:
        rows, flagged = (matrix[:, terms.flags[coding.flags_gaps]] > IS_SET).nonzero()
        cells = rows, np.flatnonzero(coding.flags_gaps)[flagged]
        numbers = matrix[:, terms.starts] @ sparse.diags_array(coding.scale)
        return numbers + sparse.csr_array((np.full(len(rows), np.nan), cells), numbers.shape)
    matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
    table = np.empty((len(matrix), columns.n_features), object if columns.kinds else np.float64)
    for j in range(columns.n_features):
        own, kind = matrix[:, terms.starts[j] : terms.flags[j] + 1], columns.kinds.get(j)
        if j in coding.indicated:
            table[:, j] = _levels(own, j, terms, coding)
            continue
        is_gap = own[:, -1] > IS_SET if coding.flags_gaps[j] else False
        values = np.where(is_gap, np.nan, own[:, 0] * coding.scale[j])
        table[:, j] = _times(values, kind) if isinstance(kind, Date | Duration) else values
    return table


def _levels(own: Floats, column: int, terms: Terms, coding: Coding) -> Any:
    """The level of each row's largest term, where what the terms lack of 1 is the reference's."""
    levels = terms.levels(column, coding.known_values(column))
    unlisted = [] if column in coding.references else [None]
    shares = np.column_stack([1 - own.sum(axis=1), own])
    return np.array([*unlisted, *levels, None], object)[shares.argmax(axis=1)]


def _times(microseconds: Floats, kind: Date | Duration) -> list[Any]:
    lengths = [
        round(time) * MICROSECOND if time == time else None for time in microseconds.tolist()
    ]
    if isinstance(kind, Duration):
        return lengths
    if kind.zone is None:
        return [None if length is None else EPOCH + length for length in lengths]
    zone = time_zone(kind.zone)
    return [None if length is None else (UTC_EPOCH + length).astimezone(zone) for length in lengths]
