"""Imports point down the layers, and scikit-learn lends nothing but its protocol."""

import re
from pathlib import Path

import pytest

import pyml

LAYERS = [
    {"_core"},
    {
        "_base",
        "_linalg",
        "_loss",
        "_source",
        "_state",
        "_scoring",
        "_foreign_names",
        "_distances",
        "_sampling",
        "_errors",
        "_folds",
        "_moments",
        "_neighbors",
        "_optional",
        "_progress",
        "_report",
        "_data",
    },
    {"_supervised", "datasets", "metrics", "preprocessing"},
    {"cluster", "decomposition", "linear", "model_selection", "tree"},
    {"ensemble", "manifold"},
    {"ML", "distributed", "io", "plot"},
]
LAYER_OF = {name: level for level, names in enumerate(LAYERS) for name in names}
SCIKIT_LEARN_MODULES = {
    "base",
    "exceptions",
    "model_selection",
    "pipeline",
    "utils",
    "utils.validation",
}

PACKAGE = Path(pyml.__file__).parent
SOURCES = [
    path.relative_to(PACKAGE)
    for path in sorted(PACKAGE.rglob("*.p[yx]*"))
    if path.suffix != ".pyc"
    and path.relative_to(PACKAGE).parts[0] not in ("__init__.py", "__init__.pyi")
]
IMPORT = re.compile(
    r"^\s*(?:from ([\w.]+) c?import (\([^)]*\)|.*)|c?import ([\w.]+))", re.MULTILINE
)


def imports(source):
    for module, names, plain in IMPORT.findall((PACKAGE / source).read_text()):
        yield (module or plain).split("."), re.findall(r"\w+", names)


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_imports(source):
    own = Path(source.parts[0]).stem
    for (top, *rest), names in imports(source):
        assert top, "imports are absolute"
        if top == "pyml":
            assert LAYER_OF[rest[0]] <= LAYER_OF[own]
            assert rest[0] == own or LAYER_OF[own] < 3 or LAYER_OF[rest[0]] < LAYER_OF[own]
        elif top == "sklearn":
            assert ".".join(rest) in SCIKIT_LEARN_MODULES
            assert not any(name.startswith("_") for name in names)
