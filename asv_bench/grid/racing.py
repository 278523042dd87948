"""Races every estimator on every table, as an array and as a frame, and prints the ratios."""

import argparse
import re
import statistics
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from asv_bench.timing import Outcome, Worker, duration, median_time

from .jobs import JOBS
from .tables import TABLES, UNSEEN

SECONDS_PER_CALL = 0.05
SLOW_SECONDS = 0.3
SPIN_SECONDS = 0.12  # for which BLAS's threads stay busy after the quality figure
ARRAYS_ONLY = {"aoclda"}
PEER_SECONDS, PYML_SECONDS = 12, 60
WARM_UP_ROWS = 160


class Cell(NamedTuple):
    operation: str
    table: str
    ours: Outcome
    peer: Outcome

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds


def split(job_name: str, table: str) -> tuple[np.ndarray, ...]:
    job, arrays = JOBS[job_name], TABLES[table].load()
    X, y = arrays.X[: job.max_rows], job.target(arrays)[: job.max_rows]
    cut = len(y) * 4 // 5
    return X[:cut], y[:cut], X[cut:], y[cut:]


def warm_up(job_name: str, entrant: str) -> None:
    """Imports and JIT compilation, for both types of X."""
    warnings.simplefilter("ignore")
    X, y, *_ = split(job_name, "weather")
    for dtype in (np.float32, np.float64):
        JOBS[job_name].entrants[entrant](X[:WARM_UP_ROWS].astype(dtype), y[:WARM_UP_ROWS])()


def measure(job_name: str, entrant: str, table: str) -> dict[str, Outcome]:
    """A peer that is slow, or takes no frames, has its time on the array plus `to_numpy`'s."""
    import pandas as pd

    job, (X, y, *held_out) = JOBS[job_name], split(job_name, table)

    def time_methods(rows: Any) -> tuple[dict[str, float], Any]:
        seconds = {}
        seconds["fit"], model = median_time(job.entrants[entrant](rows, y), SECONDS_PER_CALL)
        if job.method:
            call = partial(getattr(model, job.method), rows)
            seconds[job.method] = median_time(call, SECONDS_PER_CALL)[0]
        return seconds, model

    on_array, model = time_methods(X)
    frame = pd.DataFrame(X).add_prefix("x")
    if entrant == "pyml" or (on_array["fit"] < SLOW_SECONDS and entrant not in ARRAYS_ONLY):
        on_frame = time_methods(frame)[0]
    else:
        conversion = median_time(frame.to_numpy, SECONDS_PER_CALL)[0]
        on_frame = {method: seconds + conversion for method, seconds in on_array.items()}
    quality = job.quality(model, X, y, *held_out)
    time.sleep(SPIN_SECONDS)
    return {
        f"{job_name} {method}, {form}": Outcome(entrant, value, quality)
        for form, seconds in {"array": on_array, "frame": on_frame}.items()
        for method, value in seconds.items()
    }


def race(job_name: str, tables: list[str]) -> Iterator[Cell]:
    job, fit = JOBS[job_name], f"{job_name} fit, array"
    found: dict[str, list[dict[str, Outcome]]] = {table: [] for table in tables}

    def equals(table: str) -> list[dict[str, Outcome]]:
        ours, *peers = found[table]
        worst = ours[fit].quality + job.slack * abs(ours[fit].quality)
        return [peer for peer in peers if peer[fit].quality <= worst]

    def time_limit(table: str) -> float:
        """Once a peer has matched pyml, far slower ones need not finish."""
        if not found[table]:
            return PYML_SECONDS
        return min([PEER_SECONDS] + [2 + 3 * peer[fit].seconds for peer in equals(table)])

    for entrant in job.entrants:
        with Worker(partial(warm_up, job_name, entrant)) as worker:
            for table in tables:
                try:
                    call = partial(measure, job_name, entrant, table)
                    found[table].append(worker.run(call, time_limit(table)))
                except Exception as error:
                    if entrant == "pyml":
                        raise
                    print(f"{job_name}, {table}: {entrant}: {error!r:.100}", file=sys.stderr)
    for table, (ours, *peers) in found.items():
        if peers and not equals(table):  # pyml is better than all, so take the best of them
            peers = [min(peers, key=lambda peer: peer[fit].quality)]
        for operation in ours if peers else ():
            rivals = [peer[operation] for peer in equals(table) or peers]
            yield Cell(operation, table, ours[operation], min(rivals, key=lambda o: o.seconds))


def describe(cell: Cell) -> str:
    return (
        f"{cell.operation}, {cell.table}: {cell.ratio:.1f}x, {duration(cell.ours.seconds)} against "
        f"{duration(cell.peer.seconds)} ({cell.peer.entrant}); quality {cell.ours.quality:.5g} "
        f"against {cell.peer.quality:.5g}"
    )


def print_summary(cells: list[Cell], tables: list[str]) -> None:
    """Each entry is the lower ratio of the two forms."""
    lowest: dict[str, dict[str, float]] = {}
    for cell in cells:
        row = lowest.setdefault(cell.operation.partition(",")[0], {})
        row[cell.table] = min(cell.ratio, row.get(cell.table, np.inf))
    print(f"\n| | {' | '.join(tables)} |\n|{'---|' * (len(tables) + 1)}")
    for operation, row in lowest.items():
        ratios = [f"{row[table]:.1f}" if table in row else "" for table in tables]
        print(f"| {operation} | {' | '.join(ratios)} |")
    for name, group in {"all": tables, "unseen": UNSEEN}.items():
        if ratios := [cell.ratio for cell in cells if cell.table in group]:
            mean, n_slow = statistics.geometric_mean(ratios), sum(ratio < 2 for ratio in ratios)
            print(f"\n{name}: {len(ratios)} cells, geometric mean {mean:.1f}x, {n_slow} under 2x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="?", default="", help="a regex for the jobs to run")
    parser.add_argument("tables", nargs="?", default="", help="a regex for the tables")
    arguments = parser.parse_args()
    tables = [name for name in TABLES if re.search(arguments.tables, name)]
    for name in {"weather", *tables}:
        TABLES[name].load()
    cells = []
    for job_name in JOBS:
        if re.search(arguments.jobs, job_name, re.IGNORECASE):
            for cell in race(job_name, tables):
                cells.append(cell)
                print(describe(cell), flush=True)
    print_summary(cells, tables)
