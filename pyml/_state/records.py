"""Records: the named, versioned and checked parts of a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform, get_type_hints

from pyml._data import Columns
from pyml._state.forms import Sizes, fits
from pyml._state.public import public_class

_RECORDS: dict[str, type["Record"]] = {}
_Class = TypeVar("_Class", bound=type["Record"])


def row_data(*, default: None = None) -> Any:
    """Declares a field that tells of single training rows. Files hold it only on request."""
    return field(default=default, metadata={"is_row_data": True})


class Record:
    """Declared with `record`. Only its fields are stored, so a `cached_property` is free."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    record_name: ClassVar[str]
    record_version: ClassVar[int]

    def is_sound(self, sizes: Sizes) -> bool:
        """What annotations cannot say: how the fields agree, and where indices may point."""
        return True

    def check(self, sizes: Sizes) -> None:
        """Raise `ValueError` unless this record and those within it are safe to use."""
        for name, hint in _hints(cast(type, type(self))).items():
            value = getattr(self, name)
            if not fits(value, hint, sizes):
                raise ValueError(f"{self.record_name}.{name} has the wrong type, shape or values")
            for part in value if isinstance(value, list | tuple) else [value]:
                if isinstance(part, Record):
                    part.check(sizes)
        if not self.is_sound(sizes):
            raise ValueError(f"the parts of {self.record_name} do not agree")

    def without_data(self) -> Self:
        """What a file holds by default. The records within are asked in their turn."""
        return replace(self, **{item.name: None for item in fields(self) if item.metadata})

    def export(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @classmethod
    def restore(cls, stored: dict[str, Any], version: int) -> Self:
        """The inverse of `export`. A record past version 1 upgrades the older fields here."""
        return cls(**stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_record, (self.record_name, self.record_version, self.export())


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field, row_data))
def record(name: str, version: int = 1) -> Callable[[_Class], _Class]:
    """Make a frozen dataclass that is stored under this name, wherever its class may move."""

    def declare(cls: _Class) -> _Class:
        cls.record_name, cls.record_version = name, version
        _RECORDS[name] = dataclass(cls, frozen=True, eq=False)
        return cls

    return declare


def restore_record(name: str, version: int, stored: dict[str, Any]) -> "Record":
    """Build a record from what it exported, in this release or an earlier one."""
    if name not in _RECORDS:  # its family is not imported yet
        for exported in import_module("pyml").__all__:
            public_class(exported)
    cls = _RECORDS.get(name)
    if cls is None or not 1 <= version <= cls.record_version:
        raise ValueError(f"it holds {name!r:.80} of version {version}; a newer pyml may read it")
    return cls.restore(stored, version)


@dataclass(frozen=True, eq=False)
class State(Record):
    """All that a fit found. A prediction reads it once, so a refit cannot change it midway."""

    columns: Columns

    @property
    def needs_rows(self) -> bool:
        """Whether a use of the model would be lost with its `row_data`, so `save` has to ask."""
        return False

    def check(self, sizes: Sizes | None = None) -> None:
        super().check({"d": self.columns.n_features})

    def export(self) -> dict[str, Any]:
        return super().export() | {"columns": self.columns.to_plain()}

    @classmethod
    def restore(cls, stored: dict[str, Any], version: int) -> Self:
        return super().restore(stored | {"columns": Columns.from_plain(stored["columns"])}, version)

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        """The state of a model of release 0.1, from its unchecked attributes.

        The objects among them are dicts too, and `old["class"]` is the name of pyml's estimator.
        """
        raise NotImplementedError

    @classmethod
    def parameters_from_format_1(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        """The parameters that mean today what these meant in release 0.1."""
        return parameters


@cache
def _hints(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {item.name: hints[item.name] for item in fields(cls)}
