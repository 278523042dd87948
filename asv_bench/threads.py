"""How pyml uses the cores: on a busy machine, and where a second thread finds nothing to do."""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from asv_bench.benchmarks import data
from asv_bench.benchmarks.races import RACES
from asv_bench.benchmarks.races.race import make
from asv_bench.timing import Worker, duration

N_PROCESSES, N_TURNS, SECONDS_PER_TURN, TIME_LIMIT = 3, 3, 0.4, 600
LARGE_SECONDS, MANY_CORES = 0.05, 16

FIXED = {"n_estimators": 100, "learning_rate": 0.1}
BUSY_FITS: dict[str, tuple[str, dict[str, Any], Callable[[], data.Table], int | None]] = {
    "Boosting": ("RereXGboostRegressor", FIXED, data.diamonds, None),
    "Default boosting": ("RereXGboostRegressor", {}, data.diamonds, 10_000),
    "Forest": ("RereRandomForest", {}, data.letter, None),
    "Logistic": ("RereLogisticRegression", {"lambda2": 1e-4}, data.letter, None),
    "k-means": ("KMeansPlusPlus", {"n_clusters": 64}, data.fashion_50, None),
    "PCA": ("RerePCA", {"n_components": 50}, data.fashion_20k, 5000),
    "t-SNE": ("RereTSNE", {}, data.fashion_50, 3000),
}


@cache
def rows_of(name: str) -> data.Table:
    *_, load, n_rows = BUSY_FITS[name]
    return tuple(part[:n_rows] for part in load())


def seconds_per_fit(name: str, n_jobs: int | None, n_fits: int) -> float:
    estimator, parameters, *_ = BUSY_FITS[name]
    model, rows = make(f"pyml.{estimator}", n_jobs=n_jobs, **parameters), rows_of(name)
    started = time.perf_counter()
    for _ in range(n_fits):
        model.fit(*rows)
    return (time.perf_counter() - started) / n_fits


def busy(pattern: str) -> None:
    """Several processes fit at once, with one thread each and with the default, in turns."""
    print("| Fit | `n_jobs=1` | Default | Slowdown |\n|---|---|---|---|")
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker()) for _ in range(N_PROCESSES)]
        pool = stack.enter_context(ThreadPoolExecutor(N_PROCESSES))

        def at_once(*arguments: Any) -> float:
            call = partial(seconds_per_fit, *arguments)
            return statistics.mean(pool.map(lambda worker: worker.run(call, TIME_LIMIT), workers))

        for name in filter(re.compile(pattern, re.IGNORECASE).search, BUSY_FITS):
            rows_of(name)  # made once here, or the workers would race to cache it
            at_once(name, 1, 1)
            n_fits = max(1, round(SECONDS_PER_TURN / at_once(name, 1, 1)))
            turns = [[at_once(name, jobs, n_fits) for jobs in (1, None)] for _ in range(N_TURNS)]
            one, default = map(statistics.mean, zip(*turns, strict=True))
            print(f"| {name} | {duration(one)} | {duration(default)} | {default / one:.2f} |")


def serial_share(name: str) -> tuple[float, float]:
    """The seconds of a call on two threads, and the share of its work that only one could do.

    The second thread sleeps whenever it has no work, so waits at barriers count as serial too.
    """
    call = RACES[name].pyml(*RACES[name].load())
    call()
    clocks = time.perf_counter, time.process_time, time.thread_time
    before = [clock() for clock in clocks]
    call()
    wall, both, first = (clock() - start for clock, start in zip(clocks, before, strict=True))
    second = min(both - first, wall)
    return wall, (wall - second) / (wall + second)


def serial(pattern: str) -> None:
    os.environ.update(OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")
    print(f"| Workload | Time | Serial | At most, on {MANY_CORES} cores |\n|---|---|---|---|")
    with Worker() as worker:
        for name in filter(re.compile(pattern, re.IGNORECASE).search, RACES):
            seconds, share = worker.run(partial(serial_share, name), TIME_LIMIT)
            if seconds > LARGE_SECONDS:
                speed_up = 1 / (share + (1 - share) / MANY_CORES)  # Amdahl's law
                print(
                    f"| {name} | {duration(seconds)} | {share:.0%} | {speed_up:.1f}x |", flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["busy", "serial"])
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the workloads")
    arguments = parser.parse_args()
    (busy if arguments.study == "busy" else serial)(arguments.pattern)


if __name__ == "__main__":
    main()
