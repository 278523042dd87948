"""Races pyml against its peers and prints the table of docs/performance.md.

Each library runs in a process of its own, since their OpenMP runtimes interfere.
"""

import argparse
import math
import re
import sys
import warnings
from contextlib import suppress
from functools import partial

from asv_bench.benchmarks.races import RACES
from asv_bench.benchmarks.races.race import Race
from asv_bench.timing import Outcome, Worker, duration, median_time

SECONDS_PER_ENTRANT, TIME_LIMIT = 1, 900
WARM_UP_ROWS = 2000


def measure(name: str, entrant: str) -> Outcome:
    """The median time, after a call on a few rows for the imports, or on all for a JIT compiler."""
    warnings.simplefilter("ignore")
    race = RACES[name]
    data, prepare = race.load(), race.pyml if entrant == "pyml" else race.peers[entrant]
    with suppress(Exception):  # so few rows may not suit the job
        prepare(*(part[:WARM_UP_ROWS] for part in data))()
    call = prepare(*data)
    if entrant == "pyml" or "numba" in sys.modules:
        call()
    seconds, result = median_time(call, SECONDS_PER_ENTRANT)
    flaws = tuple(race.flaws(result, *data).items())
    return Outcome(entrant, seconds, float(race.quality(result, *data)), flaws)


def measure_apart(race: Race, entrant: str) -> Outcome | None:
    try:
        with Worker() as worker:
            outcome: Outcome = worker.run(partial(measure, race.name, entrant), TIME_LIMIT)
    except Exception as error:
        print(f"{race.name}: {entrant} failed: {error!r}", file=sys.stderr)
        return None
    print(
        f"{race.name}: {entrant}: {duration(outcome.seconds)}, {outcome.quality:.10g}",
        file=sys.stderr,
    )
    return outcome


def table_row(race: Race, ours: Outcome, peers: list[Outcome]) -> str:
    """A peer counts if it is within twice the slack that pyml is allowed."""
    best = min(peer.quality for peer in peers)
    slack = race.slack * abs(best)
    level = [peer for peer in peers if peer.quality <= best + 2 * slack]
    fastest = min(level, key=lambda peer: peer.seconds)
    ratio = fastest.seconds / ours.seconds
    misses = ["speed"] * (ratio < race.target) + ["quality"] * (ours.quality > best + slack)
    figures = [f"{ours.quality:.6g} / {best:.6g}"]
    limits = next((dict(peer.flaws) for peer in peers if peer.entrant == race.reference), {})
    for flaw, value in ours.flaws:
        limit = limits.get(flaw, math.nan)  # the reference may have failed
        figures.append(f"{flaw} {value:.3g} / {limit:.3g}")
        misses += [flaw] * (not value <= limit)
    if misses:
        print(f"{race.name}: misses its target in {' and '.join(misses)}", file=sys.stderr)
    cells = [
        race.name,
        duration(ours.seconds),
        f"{duration(fastest.seconds)} ({fastest.entrant})",
        f"**{ratio:.1f}x**",
        "; ".join(figures),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the workloads to run")
    parser.add_argument("--measure", nargs=2, metavar=("WORKLOAD", "ENTRANT"), help="time one")
    arguments = parser.parse_args()
    if arguments.measure:
        print(measure(*arguments.measure))
        return
    print("| Workload | pyml | Fastest peer | Ratio | Quality, pyml / best peer |")
    print("|---|---|---|---|---|")
    for race in RACES.values():
        if re.search(arguments.pattern, race.name, re.IGNORECASE):
            race.load()
            ours = measure_apart(race, "pyml")
            peers = [outcome for name in race.peers if (outcome := measure_apart(race, name))]
            if ours is None or not peers:
                sys.exit(f"{race.name} could not be compared.")
            print(table_row(race, ours, peers), flush=True)


if __name__ == "__main__":
    main()
