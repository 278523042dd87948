"""The private classes of release 0.1. Files and pickles that name them yield dicts instead."""

import os
import pickle
from pathlib import Path
from typing import Any, ClassVar, Self

from pyml._state.public import public_class

# For those that were pickled as a call, the names of the arguments.
PARTS: dict[str, tuple[str, ...]] = {
    "Anchor": (),
    "Compiled": ("trees", "n_levels"),
    "Frame": (),
    "History": (),
    "Information": (),
    "Lens": (),
    "Memory": (),
    "Mixture": ("kind", "weights", "means", "covariances"),
    "NeighborIndex": ("rows", "starts", "centres", "metric", "reach", "lens"),
    "Rows": ("X", "codes", "weights"),
    "Scatter": (),
    "Sketch": (),
    "Stacker": (),
    "Trees": (),
    "Triangle": (),
}


def load_old_pickle(path: str | os.PathLike[str]) -> Any:
    """Read a pickle written with pyml 0.1, whose estimators come back in today's form.

    Like any pickle, **the file can run code: open only one that you trust**. It may hold anything
    beside pyml's estimators, such as your own losses, subclasses or other libraries' steps.
    """
    with open(Path(path).expanduser(), "rb") as file:
        return _Unpickler(file).load()


class _Part(dict[str, Any]):
    arguments: ClassVar[tuple[str, ...]]

    def __new__(cls, *values: Any) -> Self:
        part = super().__new__(cls)
        part.update(zip(cls.arguments, values, strict=True))
        return part

    def __init__(self, *values: Any) -> None:
        """A named tuple is unpickled without this call, so `__new__` takes the values."""

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.update(attributes)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("pyml."):
            return super().find_class(module, name)
        if name in PARTS:
            return type(name, (_Part,), {"arguments": PARTS[name]})
        return public_class(name) or super().find_class(module, name)
