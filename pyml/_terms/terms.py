"""Turns a table into its terms, and names them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import GAP, Columns, Levels
from pyml._data.cells import Level
from pyml._errors import require_finite
from pyml._linalg import CodedMatrix
from pyml._linalg.coded_matrix import code_type
from pyml._terms.cells import Cells
from pyml._terms.coding import Coding


@dataclass(frozen=True)
class Terms:
    """The columns of a table and their coding. Without one, each is a number that has no gaps."""

    columns: Columns
    coding: Coding | None = None

    @cached_property
    def is_plain(self) -> bool:
        """Whether the terms are just the user's columns."""
        return self.coding is None or self.columns.others is None

    @cached_property
    def n_columns(self) -> int:
        return self.columns.n_features if self.is_plain else int(self.widths.sum())

    @cached_property
    def widths(self) -> Indices:
        """The number of terms of each encoded column."""
        widths = np.ones(self.columns.n_encoded, np.intp)
        if (coding := self.coding) is not None:
            widths[list(coding.indicated)] = [len(values) for values in coding.indicated.values()]
            widths += coding.flags_gaps
        return widths

    @cached_property
    def starts(self) -> Indices:
        """The first term of each encoded column."""
        return np.cumsum(self.widths) - self.widths

    @property
    def flags(self) -> Indices:
        """The term that flags the gaps of each encoded column, if it has one."""
        return self.starts + self.widths - 1

    @property
    def sources(self) -> Indices:
        """The user's column that each term comes from."""
        return np.repeat(self.columns.sources, self.widths)

    @property
    def meanings(self) -> list[tuple[int, int | None]]:
        """The encoded column of each term, and the value or GAP that it flags if it is 0/1."""
        assert self.coding is not None
        meanings: list[tuple[int, int | None]] = []
        for k, is_flagged in enumerate(self.coding.flags_gaps.tolist()):
            meanings += [(k, value) for value in self.coding.indicated.get(k, [None])]
            meanings += [(k, GAP)] * is_flagged
        return meanings

    @property
    def labels(self) -> list[str]:
        """Such as "age", "age missing" and "region=north"."""
        return self.columns.labels if self.is_plain else self._labels(self.meanings)

    @property
    def omitted_labels(self) -> list[str]:
        omitted = {} if self.coding is None else self.coding.omitted
        return self._labels([(k, value) for k in sorted(omitted) for value in omitted[k]])

    @property
    def names(self) -> list[str] | None:
        """The labels for an error to use, unless positions serve."""
        return self.columns.names if self.is_plain else self.labels

    @property
    def references(self) -> dict[str, Level | None]:
        """The level that has no term, by the label of its column."""
        references = {} if self.coding is None else self.coding.references
        labels = self.columns.encoded_labels
        return {labels[k]: self.levels(k, [value])[0] for k, value in references.items()}

    def levels(self, column: int, values: list[int]) -> list[Level | None]:
        """What some values of an indicated column stand for."""
        levels = self._categories.get(column)
        return [value if levels is None else levels[value] for value in values]

    def with_means(self, mean: Floats) -> Self:
        """Plain terms, which learn from the means of a fit how to fill later gaps."""
        return type(self)(self.columns, Coding.of_numbers(mean)) if self.coding is None else self

    def encode(self, X: Data, owner: str = "pyml") -> Matrix:
        """The terms of X. Plain ones take no pass over it, and so keep their gaps: see `filled`."""
        return self.columns.encode(X, owner) if self.is_plain else self.filled(X, owner)

    def filled(self, X: Data, owner: str = "pyml") -> Matrix:
        """The terms of X, all finite. They are a `CodedMatrix` if any of them are 0/1."""
        if (coding := self.coding) is None:
            require_finite(matrix := self.columns.encode(X, owner), self.names)
            return matrix
        as_numbers = [k for k in self._calendar_parts if k not in coding.indicated]
        cells = Cells.of(X, self.columns, owner, as_numbers)
        numbers, numbered = cells.numbers, cells.numbered
        gappy = cells.find_gaps(self.columns)
        if sparse.issparse(numbers):
            return self._fill_sparse(numbers, coding)
        coded = self.coded
        codes = np.full((len(numbers), len(coded)), self.n_columns, code_type(self.n_columns))
        for k, levels in cells.levels.items():
            if k in coded:
                levels.recode(self.term_tables[k], codes[:, coded[k]])
        scale = coding.scale[numbered]
        if (is_scaled := (scale != 1).any()) or len(gappy):
            numbers = numbers.astype(np.float64, order="F")
        for j, k in zip(gappy, numbered[gappy].tolist(), strict=True):
            rows = np.flatnonzero(np.isnan(numbers[:, j]))
            numbers[rows, j] = coding.mean[k]
            if k in coded:
                codes[rows, coded[k]] = self.flags[k]
        if is_scaled:
            numbers /= scale
        if not coded:
            return numbers
        return CodedMatrix(numbers, self.starts[numbered], codes, self.n_columns)

    def shares(self, matrix: Matrix, coef: Floats, mean: Floats) -> Floats:
        """For finite terms, coef * (term - mean) summed by the user's column."""
        sources, n_features = self.sources, self.columns.n_features
        if not isinstance(matrix, CodedMatrix):
            matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
            if self.n_columns == n_features:
                return np.asarray((matrix - mean) * coef)
            matrix = CodedMatrix(matrix, np.arange(len(coef)), matrix[:, :0], len(coef))
        positions, level_means = matrix.positions, mean.copy()
        level_means[positions] = 0
        shares = np.zeros((matrix.shape[0], n_features), order="F")
        shares -= np.bincount(sources, coef * level_means, n_features)
        for values, term in zip(matrix.numbers.T, positions, strict=True):
            shares[:, sources[term]] += (values - mean[term]) * coef[term]
        for codes, j in zip(matrix.codes.T, self.columns.sources[list(self.coded)], strict=False):
            shares[:, j] += np.append(coef, 0)[codes]
        return shares

    def _labels(self, meanings: Sequence[tuple[int, int | None]]) -> list[str]:
        columns = self.columns.encoded_labels

        def label(k: int, value: int | None) -> str:
            if value is None:
                return columns[k]
            return columns[k] + (" missing" if value == GAP else f"={self.levels(k, [value])[0]}")

        return [label(*meaning) for meaning in meanings]

    def _fill_sparse(self, matrix: Matrix, coding: Coding) -> Matrix:
        entries = matrix.tocoo()
        is_gap = np.isnan(entries.data)
        values = np.where(is_gap, coding.mean[entries.col], entries.data)
        flagged = is_gap & coding.flags_gaps[entries.col]
        values = np.append(values / coding.scale[entries.col], np.ones(flagged.sum()))
        rows = np.append(entries.row, entries.row[flagged])
        terms = np.append(self.starts[entries.col], self.flags[entries.col[flagged]])
        return sparse.csr_array((values, (rows, terms)), (matrix.shape[0], self.n_columns))

    @cached_property
    def _categories(self) -> dict[int, list[Level | None]]:
        return self.columns.categories

    @property
    def _calendar_parts(self) -> range:
        return range(self.columns.n_features, len(self.widths))

    @cached_property
    def coded(self) -> dict[int, int]:
        """The encoded columns that have 0/1 terms, and the place of each among them."""
        if self.coding is None:
            return {}
        has_levels = [k for k, values in self.coding.indicated.items() if values]
        coded = sorted({*has_levels, *np.flatnonzero(self.coding.flags_gaps).tolist()})
        return {k: place for place, k in enumerate(coded)}

    @cached_property
    def term_tables(self) -> dict[int, NDArray[Any]]:
        """For each indicated column the term of each value, as `Levels.recode` takes it."""
        assert self.coding is not None
        tables, n_values, none = {}, self.columns.n_values, self.n_columns
        for k, values in self.coding.indicated.items():
            tables[k] = table = np.full(n_values[k] + Levels.N_SPECIAL, none, code_type(none))
            table[values] = self.starts[k] + np.arange(len(values))
            table[GAP] = self.flags[k] if self.coding.flags_gaps[k] else none
        return tables
