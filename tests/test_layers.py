"""Imports point down the layers, private names stay home, and scikit-learn lends its protocol."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

import pyml

LAYERS = [
    {"_core"},
    {
        "_base",
        "_attribution",
        "_uncertainty",
        "_terms",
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
    {"ensemble", "manifold", "outliers"},
    {"ML", "distributed", "export", "io", "plot"},
]
LAYER_OF = {name: level for level, names in enumerate(LAYERS) for name in names}
SCIKIT_LEARN_MODULES = {
    "",
    "base",
    "compose",
    "exceptions",
    "model_selection",
    "pipeline",
    "utils",
    "utils.metaestimators",
    "utils.validation",
}

# What a boundary asks each estimator to define, and it alone calls; and two names of Dask's.
HOOKS = {"_source": {"_fit"}, "_state": {"_state"}, "distributed": {"_address", "_meta"}}
NAMED_TUPLE_METHODS = {"_asdict", "_fields", "_make", "_replace"}
MOST_MODULES = 16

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
            if rest[0] != own:
                assert LAYER_OF[own] < 3 or LAYER_OF[rest[0]] < LAYER_OF[own]
                assert not any(map(is_private, rest[1:] + names)), f"{rest} is private"
        elif top == "sklearn":
            assert ".".join(rest) in SCIKIT_LEARN_MODULES
            assert not any(name.startswith("_") for name in names)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def package_of(source):
    return Path(source.parts[0]).stem


def nodes(source):
    is_python = source.suffix in (".py", ".pyi")
    return ast.walk(ast.parse((PACKAGE / source).read_text())) if is_python else ()


@cache
def defined_in(package):
    """The names of the methods and attributes that a package defines."""
    names = set()
    for node in (n for source in SOURCES if package_of(source) == package for n in nodes(source)):
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.id if isinstance(node, ast.Name) else node.attr)
    return names


def private_accesses(source):
    """Private attributes that are read from anything but the object itself."""
    for node in nodes(source):
        if isinstance(node, ast.Attribute):
            owner, name = node.value, node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("attr"):
            owner, name = node.args[0], ast.unparse(node.args[1]).strip("'")
        else:
            continue
        if is_private(name) and ast.unparse(owner) not in ("self", "cls", "super()"):
            yield name


@pytest.mark.parametrize("package", sorted({package_of(source) for source in SOURCES}))
def test_no_package_touches_anothers_private_attributes(package):
    used = {
        n for source in SOURCES if package_of(source) == package for n in private_accesses(source)
    }
    assert used - defined_in(package) - NAMED_TUPLE_METHODS <= HOOKS.get(package, set())


def test_folders_stay_small():
    for folder in {source.parent for source in SOURCES}:
        modules = {source.stem for source in SOURCES if source.parent == folder} - {"__init__"}
        assert len(modules) <= MOST_MODULES, folder
