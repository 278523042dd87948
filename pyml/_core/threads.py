"""The thread policy: how many threads a call gets, and BLAS held to one meanwhile."""

import os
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

from pyml._core.parallel import openmp_thread_limit, openmp_version

MAX_THREADS = 1024
_PF_FORKNOEXEC = 0x40


def _forked_before_import() -> bool:
    """Ask Linux whether this process was forked without an exec since."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _PF_FORKNOEXEC)


# GNU OpenMP waits forever for the workers that a forked child did not inherit. Any library in the
# parent may have started them, so a child always runs on one thread.
_serial = not openmp_version() or _forked_before_import()


@cache
def _usable_cores() -> int:
    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None or -1 is every usable core, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    elif not isinstance(n_jobs, Integral) or n_jobs == 0 or n_jobs > MAX_THREADS:
        raise ValueError(
            f"n_jobs must be None or a non-zero integer up to {MAX_THREADS}, not {n_jobs!r}."
        )
    if _serial:
        return 1
    if n_jobs > 0:
        return int(n_jobs)
    return max(1, min(_usable_cores(), openmp_thread_limit()) + 1 + int(n_jobs))


@cache
def blas_libraries() -> list[Any]:
    """The controllers of NumPy's and SciPy's BLAS. Finding them takes milliseconds."""
    import_module("scipy.linalg")
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas_threads(counts: list[tuple[Any, int]]) -> None:
    """threadpoolctl ignores all threads but the first to set a limit; here any thread may."""
    OpenBLASController.clear_controlling_thread(force=True)
    for blas, count in counts:
        blas.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _BlasLimit:
    """The limit is process-wide, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._original: list[tuple[Any, int]] = []

    def acquire(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            if not self._original:
                self._original = [(blas, blas.get_num_threads()) for blas in blas_libraries()]
                _set_blas_threads([(blas, 1) for blas in blas_libraries()])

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


_blas_limit = _BlasLimit()


@contextmanager
def own_threads(n_jobs: int | None) -> Iterator[int]:
    """Yield the thread count for pyml's loops, with BLAS on one thread.

    A threaded BLAS would spin against OpenMP, and its rounding would vary with its thread count.
    """
    holder, count = object(), thread_count(n_jobs)
    try:
        _blas_limit.acquire(holder)
        yield count
    finally:
        _blas_limit.release(holder)


def _after_fork() -> None:
    global _serial
    _serial = True
    _blas_limit.forget_parent()


os.register_at_fork(after_in_child=_after_fork)
