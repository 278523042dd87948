"""Timing a call, in a process of its own, since the libraries' OpenMP runtimes interfere."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from multiprocessing.pool import Pool
from typing import Any, NamedTuple, Self

MIN_RUNS, MAX_RUNS = 3, 2000
SET_UP_SECONDS = 300


class Outcome(NamedTuple):
    entrant: str
    seconds: float
    quality: float
    flaws: tuple[tuple[str, float], ...] = ()


def median_time(call: Callable[[], Any], budget: float) -> tuple[float, Any]:
    """The median seconds and the last result, of runs that fill `budget` seconds.

    There are at least three, unless they would take over six times the budget.
    """
    times: list[float] = []
    while len(times) < MAX_RUNS and sum(times) < budget * (6 if len(times) < MIN_RUNS else 1):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


class Worker:
    """A process that runs `set_up` and then calls. One that overruns is ended and replaced."""

    def __init__(self, set_up: Callable[[], object] = tuple) -> None:
        self.set_up = set_up
        self.pool: Pool | None = None

    def run(self, call: Callable[[], Any], time_limit: float) -> Any:
        try:
            if self.pool is None:
                self.pool = multiprocessing.get_context("spawn").Pool(1)
                self.pool.apply_async(self.set_up).get(SET_UP_SECONDS)
            return self.pool.apply_async(call).get(time_limit)
        except multiprocessing.TimeoutError:
            self.__exit__()
            raise TimeoutError(f"over {duration(time_limit)}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.pool is not None:
            self.pool.terminate()
        self.pool = None


def duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * factor:.3g} {unit}"
