"""Refers to pyml's classes by their public names, so that moving a module breaks no pickle."""

from enum import StrEnum
from importlib import import_module
from typing import Any


def public_class(name: str) -> Any:
    """The class that `pyml` exports under this name, or None."""
    package = import_module("pyml")
    return getattr(package, name) if name[:1].isupper() and name in package.__all__ else None


def is_public(cls: type) -> bool:
    return public_class(cls.__name__) is cls


def restore_public(name: str, *value: str) -> Any:
    """A member of a public enumeration, or else a blank instance of a public class."""
    cls = public_class(name)
    return cls(*value) if value else cls.__new__(cls)


class Choice(StrEnum):
    """A public enumeration, which a parameter or a record may hold."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return restore_public, (type(self).__name__, self.value)
