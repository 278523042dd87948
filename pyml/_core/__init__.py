"""Threads, vector kernels and linear algebra: what every other layer stands on."""

from importlib import import_module

try:
    import_module("pyml._core.simd.dispatch")
except ModuleNotFoundError as error:
    raise ImportError(
        "pyml's compiled kernels are missing, so this is an unbuilt source tree. In its top "
        "folder, run `make build` and use .venv/bin/python, or run `pip install .` and start "
        "Python from another folder."
    ) from error
