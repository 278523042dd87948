"""The wheel has threads and vector code, and an OpenMP runtime that gets on with others."""

import platform
import sys
import threading
from importlib.metadata import files
from pathlib import Path

import pytest
from numpy._core._multiarray_umath import __cpu_features__ as CPU_FEATURES
from threadpoolctl import threadpool_info

from pyml._core.parallel import on_each_thread
from pyml._core.simd.dispatch import available_levels
from pyml._core.threads import thread_count
from tests.support import run_python

FILES = {file.name: Path(file.locate()).resolve() for file in files("pyml-rere")}


def test_loops_run_on_several_threads():
    seen = set()
    on_each_thread(lambda _: seen.add(threading.get_ident()), thread_count(3))
    assert len(seen) == 3


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="one level only")
def test_every_level_of_this_cpu_is_there():
    levels = {"baseline": "SSE2", "avx2": "AVX2", "avx512": "AVX512VL"}
    assert available_levels() == [name for name, feature in levels.items() if CPU_FEATURES[feature]]


def test_the_runtime_in_use_is_the_bundled_one_and_has_its_licence():
    (runtime,) = (name for name in FILES if name.startswith(("libgomp", "libomp")))
    assert FILES[runtime] in [Path(library["filepath"]).resolve() for library in threadpool_info()]
    assert runtime.split("-")[0].split(".")[0] in FILES["README.txt"].read_text("utf-8")
    assert {"gcc-runtime-exception.txt", "llvm-openmp.txt", "mingw-w64.txt"} <= FILES.keys()


# Each of these runs a parallel region on its own OpenMP runtime.
PYML = """
from pyml._core.parallel import map_in_threads
assert map_in_threads(abs, [-1, -2, -3], 3) == [1, 2, 3]
"""
SCIKIT_LEARN = """
import numpy, sklearn.cluster
X = numpy.arange(4000.0)[:, None] // 2000
assert sklearn.cluster.KMeans(2).fit(X).inertia_ == 0
"""
INTEL = """
import ctypes, importlib.metadata, threading
(dll,) = (f for f in importlib.metadata.files("intel-openmp") if f.name == "libiomp5md.dll")
intel = ctypes.CDLL(str(dll.locate()))
seen = set()
intel.omp_set_num_threads(2)
intel.__kmpc_fork_call(None, 0, ctypes.CFUNCTYPE(None)(lambda: seen.add(threading.get_ident())))
assert len(seen) == 2
"""
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="MKL's runtime for Windows")


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "other",
    [pytest.param(SCIKIT_LEARN, id="sklearn"), pytest.param(INTEL, id="intel", marks=on_windows)],
)
def test_beside_another_openmp_runtime(other, is_first, monkeypatch):
    monkeypatch.delenv("KMP_DUPLICATE_LIB_OK")  # which this process would hand down
    finished = run_python(3 * (PYML + other if is_first else other + PYML))
    assert finished.returncode == 0, finished.stderr
