"""The thread policy: how many threads a call gets, and BLAS held to one meanwhile."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any

from joblib import cpu_count
from threadpoolctl import OpenBLASController, ThreadpoolController

from pyml._core.parallel import on_each_thread, openmp_thread_limit, openmp_version
from pyml._core.teams import adapt_teams

MAX_THREADS = 1024
_PF_FORKNOEXEC = 0x40


def _forked_before_import() -> bool:
    """Ask Linux whether this process was forked without an exec since."""
    if sys.platform != "linux":
        return False
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _PF_FORKNOEXEC)


# GNU OpenMP waits forever for the workers that a forked child did not inherit. Any library in the
# parent may have started them, so a child always runs on one thread.
_serial = not openmp_version() or _forked_before_import()


class _ThisThread(threading.local):
    # While BLAS is held here: OpenMP's limit before that, since holding BLAS may lower it too.
    openmp_limit = 0
    # Calls nested in `own_threads` are handed a number of threads that the user did not choose.
    is_nested = False


_this_thread = _ThisThread()


@cache
def _usable_cores() -> int:
    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None or -1 is every usable core, -2 all but one, and so on.

    A positive number is obeyed. Otherwise this thread's next loops take fewer on a busy machine.
    """
    if n_jobs is None:
        n_jobs = -1
    elif not isinstance(n_jobs, Integral) or n_jobs == 0 or n_jobs > MAX_THREADS:
        raise ValueError(
            f"n_jobs must be None or a non-zero integer up to {MAX_THREADS}, not {n_jobs!r}."
        )
    if _serial:
        return 1
    if not _this_thread.is_nested:
        adapt_teams(n_jobs < 0)
    if n_jobs > 0:
        return int(n_jobs)
    allowed = _this_thread.openmp_limit or openmp_thread_limit()
    return max(1, min(_usable_cores(), allowed) + 1 + int(n_jobs))


@cache
def blas_libraries() -> list[Any]:
    """The controllers of NumPy's and SciPy's BLAS. Finding them takes milliseconds."""
    import_module("scipy.linalg")
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _blas_limited(per_thread: bool) -> list[Any]:
    """MKL, and OpenBLAS on OpenMP, keep a limit for each thread; the rest keep one per process."""
    return [
        blas
        for blas in blas_libraries()
        if per_thread == (blas.internal_api == "mkl" or _is_openblas_on_openmp(blas))
    ]


def _is_openblas_on_openmp(blas: Any) -> bool:
    return bool(blas.internal_api == "openblas" and blas.threading_layer == "openmp")


def _set_blas_threads(counts: list[tuple[Any, int]]) -> None:
    """threadpoolctl ignores all threads but the first to set a limit; here any thread may."""
    OpenBLASController.clear_controlling_thread(force=True)
    for blas, count in counts:
        blas.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _ProcessLimit:
    """The first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._original: list[tuple[Any, int]] = []

    def acquire(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            if not self._original:
                shared = _blas_limited(per_thread=False)
                self._original = [(blas, blas.get_num_threads()) for blas in shared]
                _set_blas_threads([(blas, 1) for blas in shared])

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._holders:
                self._restore()

    def forget_parent(self) -> None:
        """After a fork, the threads that held the limit or its lock no longer exist."""
        self._lock = threading.Lock()
        self._holders.clear()
        self._restore()

    def _restore(self) -> None:
        _set_blas_threads(self._original)
        self._original = []


_process_limit = _ProcessLimit()


@contextmanager
def own_threads(n_jobs: int | None) -> Iterator[int]:
    """Yield the thread count for pyml's loops, with BLAS on one thread.

    A threaded BLAS would spin against OpenMP, and its rounding would vary with its thread count.
    """
    holder, count = object(), thread_count(n_jobs)
    own = [] if _this_thread.openmp_limit else _blas_limited(per_thread=True)
    original = [(blas, blas.get_num_threads()) for blas in own]
    was_nested = _this_thread.is_nested
    try:
        _this_thread.is_nested = True
        _process_limit.acquire(holder)
        if own:
            _this_thread.openmp_limit = openmp_thread_limit()
            _set_for_team([(blas, 1) for blas in own], count)
        yield count
    finally:
        _this_thread.is_nested = was_nested
        _process_limit.release(holder)
        if own:
            _this_thread.openmp_limit = 0
            _set_for_team(original, count)


def _set_for_team(counts: list[tuple[Any, int]], threads: int) -> None:
    """Set limits in this thread and in its OpenMP workers, which call BLAS too."""

    def set_limits(_: int = 0) -> None:
        for blas, count in counts:
            blas.set_num_threads(count)

    on_each_thread(set_limits, threads)
    set_limits()  # OpenMP forgets what was set within the parallel region


def _after_fork() -> None:
    global _serial
    _serial = True
    _process_limit.forget_parent()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
