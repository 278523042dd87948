"""Imports of the libraries that only some features need."""

from importlib import import_module
from types import ModuleType


def require(module: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which one to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {library}: pip install {library}") from error
