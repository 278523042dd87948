"""Threads, vector kernels and linear algebra: what every other layer stands on."""

import os
from importlib import import_module

# LLVM's and Intel's OpenMP end the process on finding a second copy, such as MKL's or PyTorch's.
# Each library calls only its own copy, so they can share a process. scikit-learn sets this too.
os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")

try:
    import_module("pyml._core.simd.dispatch")
except ModuleNotFoundError as error:
    raise ImportError(
        "pyml's compiled kernels are missing, so this is an unbuilt source tree. In its top "
        "folder, run `make build` and use .venv/bin/python, or run `pip install .` and start "
        "Python from another folder."
    ) from error
