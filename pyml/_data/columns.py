"""The fitted description of a table, which encodes X in the same way in fit and in predict."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data.cells import Level, as_cell, as_level
from pyml._data.containers import RawTable, is_records, open_table
from pyml._data.dates import CALENDAR_PARTS, MOST_CALENDAR_VALUES, calendar_parts, time_zone
from pyml._data.features import is_float_array
from pyml._data.kinds import Category, CellError, Date, Duration, Kind, Number
from pyml._data.raw_columns import Coded
from pyml._data.survey import Survey
from pyml._errors import ColumnError

# Fetching a column from a frame costs as much as copying some thousands of its cells.
SHORT_FRAME = 20_000
KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Number, Duration, Date, Category)}

# The levels of each categorical column, by position.
Categories = dict[int, list[Level | None]]


@dataclass(frozen=True)
class Columns:
    """The number, names and kinds of the columns of X.

    `Columns(n_features, names)` takes numbers alone, and encodes them as one matrix. `learn`
    takes raw tables. Its encoded columns are the user's, each in its place, followed by the
    calendar parts of the dates. A column that `kinds` does not list has the kind `others`.
    """

    n_features: int
    names: list[str] | None = None
    kinds: dict[int, Kind] = field(default_factory=dict)
    others: Number | None = None

    @classmethod
    def learn(cls, X: Data, declared: Any = None, weights: Floats | None = None) -> Self:
        """`declared` is an estimator's `categorical_features`, and `weights` are checked."""
        return cls.from_survey(Survey.of(X, declared, weights, is_whole=True))

    @classmethod
    def from_survey(cls, survey: Survey) -> Self:
        return cls(survey.n_features, survey.names, survey.kinds(), Number())

    @classmethod
    def from_format_1(
        cls, n_features: int, names: Sequence[str] | None, categories: Mapping[int, list[Any]]
    ) -> Self:
        """For a model that knew only its categories, and took any time as microseconds."""
        kinds: dict[int, Kind] = {}
        for j, values in categories.items():
            cells = [as_cell(value) for value in values]
            # A level that equals its plain form keeps its spelling, as in the name "x=1.0".
            levels: list[Any] = [c if c == as_level(c) else as_level(c) for c in cells]
            category = Category.of(levels, cells)
            are_numbers = all(isinstance(cell, int | float) for cell in cells)
            kinds[j] = replace(category, takes_times=are_numbers)
        return cls(n_features, None if names is None else list(names), kinds, Number(True))

    def encode(self, X: Data, owner: str = "pyml") -> Matrix:
        """X as floats: a matrix or, after `learn`, maybe a list of columns. Floats are not copied.

        A gap or an unseen level is NaN. `owner` names the estimator in an error.
        """
        if is_float_array(X) and X.shape[1] == self.n_features and not self.kinds:
            return X
        table = self.match(X, owner)
        if self.others is None:
            return _numeric_matrix(table)
        in_place = table.is_frame and table.shape[0] > SHORT_FRAME
        if not self.kinds and not in_place and (matrix := table.matrix()) is not None:
            return matrix
        return self.read(table, as_levels=False)

    def read(self, table: RawTable, as_levels: bool = True) -> list[Any]:
        """The encoded columns of a matched table: floats, or `Levels` for a category."""
        encoded: list[Any] = []
        for j in range(self.n_features):
            kind = self.kinds.get(j, self.others or Number())
            read = kind.look_up if as_levels and isinstance(kind, Category) else kind.encode
            try:
                encoded.append(read(table.column(j)))
            except CellError as error:
                raise ColumnError(j, str(error), self.names or table.names) from None
        for j, date in self._calendars().items():
            encoded += calendar_parts(encoded[j], date.zone)
        return encoded

    def match(self, X: Data, owner: str = "pyml") -> RawTable:
        """The fitted columns of X, in their fitted order and not yet encoded."""
        table = open_table(X, self.names)
        if self.names is None and table.names is not None:
            numbers = list(map(str, range(table.shape[1]))) if "0" in table.names else []
            if numbers and set(table.names) == set(numbers):
                table = open_table(table, numbers)
            elif is_records(X):
                raise ValueError("X names its columns, but those in fit had no names to match.")
        if table.shape[1] != self.n_features:
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting {self.n_features} "
                "features as input."
            )
        return table

    @property
    def labels(self) -> list[str]:
        """The names, or x0, x1 and so on."""
        return self.names or [f"x{j}" for j in range(self.n_features)]

    def relabelled(self, input_features: Any) -> Self:
        """With the names that scikit-learn passes to `get_feature_names_out`, if they agree."""
        if input_features is None:
            return self
        names = [str(name) for name in input_features]
        if len(names) != self.n_features:
            raise ValueError(
                f"input_features should have length equal to number of features "
                f"({self.n_features}), got {len(names)}."
            )
        # scikit-learn takes a frame with integer labels to have no names, and makes some up.
        if self.names not in (None, names) and not all(map(str.isdecimal, self.labels)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return replace(self, names=names)

    @property
    def categories(self) -> Categories:
        return {j: kind.levels for j, kind in self.kinds.items() if isinstance(kind, Category)}

    @property
    def n_levels(self) -> dict[int, int]:
        return {j: len(levels) for j, levels in self.categories.items()}

    @property
    def n_values(self) -> dict[int, int]:
        """A bound on the values of each category and calendar part."""
        parts = range(self.n_features, self.n_encoded)
        return self.n_levels | dict.fromkeys(parts, MOST_CALENDAR_VALUES)

    @property
    def ordered(self) -> list[int]:
        """The categorical columns whose codes rise with their levels."""
        kinds = self.kinds.items()
        return [j for j, kind in kinds if isinstance(kind, Category) and kind.is_ordered]

    @property
    def derived(self) -> list[tuple[int, str]]:
        """The user's column and the name of the part, for each encoded column after the user's."""
        return [(j, part) for j in self._calendars() for part in CALENDAR_PARTS]

    @property
    def n_encoded(self) -> int:
        return self.n_features + len(self.derived)

    @property
    def sources(self) -> Indices:
        """The user's column that each encoded column comes from."""
        return np.append(np.arange(self.n_features), [j for j, _ in self.derived]).astype(np.intp)

    @property
    def encoded_labels(self) -> list[str]:
        labels = self.labels
        return labels + [f"{labels[j]} {part}" for j, part in self.derived]

    def sum_by_source(self, values: Floats) -> Floats:
        """Along the last axis, add each derived column to its source. Later entries are kept."""
        derived = self.derived
        if not derived:
            return values
        sums = np.delete(values, np.s_[self.n_features : self.n_encoded], axis=-1)
        for position, (j, _) in enumerate(derived, self.n_features):
            sums[..., j] += values[..., position]
        return sums

    def without_calendar(self, columns: Collection[int]) -> Self:
        """With no parts for these dates, as a model that is monotone in them needs."""
        plain = {
            j: replace(k, has_calendar=False) for j, k in self._calendars().items() if j in columns
        }
        return replace(self, kinds=self.kinds | plain)

    def with_levels(self, table: RawTable, chosen: Collection[int], weights: Floats | None) -> Self:
        """With the levels that a matched table adds to these columns. No code changes."""
        kinds = dict(self.kinds)
        for j, kind in self.kinds.items():
            if j in chosen and isinstance(kind, Category):
                with suppress(CellError):  # encoding the table reports it
                    kinds[j] = kind.extended(table.column(j), weights)
        return replace(self, kinds=kinds)

    def keep_levels(self, is_kept: Mapping[int, NDArray[np.bool_]]) -> Self:
        """Forget the other levels of these columns, which become unseen. No code changes."""
        kinds = dict(self.kinds)
        for j, kind in self.kinds.items():
            if j in is_kept and isinstance(kind, Category):
                kinds[j] = kind.keeping(is_kept[j])
        return replace(self, kinds=kinds)

    def to_plain(self) -> dict[str, Any]:
        """As dicts with text keys, lists, text, numbers, booleans and None."""
        return {
            "n_features": self.n_features,
            "names": self.names,
            "kinds": [[j, type(kind).__name__, _fields(kind)] for j, kind in self.kinds.items()],
            "others": self.others and asdict(self.others),
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """The inverse of `to_plain`. Anything malformed is a ValueError."""
        try:
            kinds = {j: KINDS[name](**fields) for j, name, fields in plain["kinds"]}
            others = plain["others"] and Number(**plain["others"])
            columns = cls(plain["n_features"], plain["names"], kinds, others)
            if columns._is_sound():
                return columns
        except (KeyError, TypeError, IndexError, OSError) as error:
            raise ValueError(f"its columns are malformed: {error!r}") from None
        raise ValueError("its columns are malformed")

    def _is_sound(self) -> bool:
        n, names = self.n_features, self.names
        for kind in self.kinds.values():
            if isinstance(kind, Date) and kind.zone is not None:
                time_zone(kind.zone)
            if isinstance(kind, Category) and not (
                _is_list_of(kind.levels, Level | None) and _is_list_of(kind.types, str)
            ):
                return False
        return (
            type(n) is int
            and n > 0
            and (names is None or (_is_list_of(names, str) and len(names) == n))
            and all(type(j) is int and 0 <= j < n for j in self.kinds)
            and (isinstance(self.others, Number) or (self.others is None and not self.kinds))
        )

    def _calendars(self) -> dict[int, Date]:
        return {j: k for j, k in self.kinds.items() if isinstance(k, Date) and k.has_calendar}


def check_features(X: Data) -> tuple[Matrix, list[str] | None]:
    """X as a float32 or float64 matrix, and its column names. Float arrays are not copied."""
    if is_float_array(X):
        return X, None
    table = open_table(X)
    return _numeric_matrix(table), table.names


def _numeric_matrix(table: RawTable) -> Matrix:
    if (matrix := table.matrix()) is not None:
        return matrix
    columns, advice = [], "put a TableEncoder before it"
    for j in range(table.shape[1]):
        column = table.column(j)
        if isinstance(column, Coded) and column.is_categorical:
            problem = f"holds categories, but this model needs numbers; {advice}"
            raise ColumnError(j, problem, table.names)
        try:
            columns.append(Number().encode(column))
        except CellError as error:
            error.column_is, error.advice = "must hold numbers for this model", advice
            raise ColumnError(j, str(error), table.names) from None
    return np.array(columns).T


def _fields(kind: Kind) -> dict[str, Any]:
    return {name: getattr(kind, name) for name in kind.__dataclass_fields__}


def _is_list_of(items: Any, item_type: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, item_type) for item in items)
