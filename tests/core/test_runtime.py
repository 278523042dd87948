"""Import, dispatch and the thread policy."""

import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import pyml
from pyml._core import threads
from pyml._core.parallel import on_each_thread, openmp_version
from pyml._core.threads import blas_libraries, own_threads, thread_count
from tests.support import run_python

needs_openmp = pytest.mark.skipif(not openmp_version(), reason="serial build")


def test_import_is_light_and_leaves_denormals_alone():
    code = (
        "import pyml, sys; assert not {'sklearn', 'pandas', 'scipy'} & set(sys.modules)\n"
        "[getattr(pyml, name) for name in pyml.__all__]; assert sys.float_info.min / 2 > 0"
    )
    assert run_python(code).stderr == ""


def test_only_their_own_features_need_the_extras():
    code = (
        "import sys, pydoc; sys.modules.update(dict.fromkeys(['dask', 'matplotlib']))\n"
        "import pyml; from pyml import *; pydoc.render_doc(pyml); print('listed'); pyml.distributed"
    )
    shown = run_python(code)
    assert shown.stdout == "listed\n"
    assert shown.stderr.endswith("pyml.distributed needs dask: pip install dask\n")


def test_version_matches_the_metadata():
    assert pyml.__version__ == version("pyml-rere")


def test_unbuilt_tree_says_what_to_run(tmp_path):
    source = Path(pyml.__file__).parent
    shutil.copytree(source, tmp_path / "pyml", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    assert "make build" in run_python("import pyml", cwd=tmp_path, flags=["-S"]).stderr


def test_environment_chooses_level_and_threads():
    shown = run_python("import pyml; pyml.show_config()", PYML_SIMD="baseline", OMP_NUM_THREADS="1")
    facts = {line[:14].strip(): line[14:] for line in shown.stdout.splitlines()}
    assert facts["SIMD"].startswith("baseline")
    assert facts["threads"] == "1"
    assert "PYML_SIMD='mmx'" in run_python("import pyml", PYML_SIMD="mmx").stderr


@needs_openmp
def test_thread_count():
    assert thread_count(8) == 8
    assert thread_count(-1) == thread_count(None) <= os.cpu_count()
    assert thread_count(-1000) == 1
    with threadpool_limits(1, user_api="openmp"):
        assert thread_count(None) == 1
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(0)


def test_overlapping_calls_restore_blas():
    def blas_threads():
        return {library.get_num_threads() for library in blas_libraries()}

    inside, may_leave = threading.Event(), threading.Event()

    def second_call():
        with own_threads(None):
            inside.set()
            may_leave.wait()

    with threadpool_limits(2, user_api="blas"):
        original, worker = blas_threads(), threading.Thread(target=second_call)
        with own_threads(None):
            worker.start()
            inside.wait()
        while_one_remains = blas_threads()
        may_leave.set()
        worker.join()
        assert while_one_remains <= {1}
        assert blas_threads() == original


@needs_openmp
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_import_after_fork_when_another_library_started_openmp():
    code = """
import ctypes, os, signal
gomp = ctypes.CDLL("libgomp.so.1")
gomp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 2, 0)
if os.fork() == 0:
    signal.alarm(60)
    import numpy, pyml
    X = numpy.random.default_rng(0).normal(size=(50_000, 20))
    print(round(pyml.RereLinearRegression(n_jobs=2).fit(X, 3 * X[:, 0]).coef_[0]), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python(code).stdout == "3\n"


class PerThreadBlas(dict):
    """Keeps its limit as MKL does."""

    def get_num_threads(self):
        return self.get(threading.get_ident(), 4)

    def set_num_threads(self, limit):
        self[threading.get_ident()] = limit


@needs_openmp
def test_a_limit_per_thread_holds_in_overlapping_calls_and_in_their_workers(monkeypatch):
    blas, both_inside, seen = PerThreadBlas(), threading.Barrier(2), []
    monkeypatch.setattr(threads, "_blas_limited", lambda per_thread: [blas] * per_thread)

    def call(_):
        with own_threads(3), own_threads(3):
            both_inside.wait(60)
            on_each_thread(lambda _: seen.append(blas.get_num_threads()), 3)
        return blas.get_num_threads()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, range(2))) == [4, 4]
    assert seen == [1] * 6
