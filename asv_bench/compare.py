"""Races pyml against its peers and prints the table of docs/performance.md.

Each library runs in a process of its own, since their OpenMP runtimes interfere.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
import warnings

from asv_bench.benchmarks.races import RACES
from asv_bench.benchmarks.races.race import Race
from asv_bench.timing import Outcome, duration

SECONDS_PER_ENTRANT = 2.5
MIN_RUNS, MAX_RUNS = 3, 2000
SLOW_SECONDS = 8  # a call this slow is timed once, after its warm-up
TIMEOUT_SECONDS = 900


def measure(race: Race, entrant: str) -> Outcome:
    """The median time after one warm-up call, which also absorbs imports and JIT compilation."""
    warnings.simplefilter("ignore")
    data = race.load()
    call = (race.pyml if entrant == "pyml" else race.peers[entrant])(*data)
    call()
    times: list[float] = []
    while len(times) < MIN_RUNS or (sum(times) < SECONDS_PER_ENTRANT and len(times) < MAX_RUNS):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
        if times[0] > SLOW_SECONDS:
            break
    return Outcome(entrant, statistics.median(times), race.quality(result, *data))


def measure_apart(race: Race, entrant: str) -> Outcome | None:
    command = [sys.executable, "-m", "asv_bench.compare", "--measure", race.name, entrant]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        reason = (getattr(error, "stderr", None) or str(error)).strip().splitlines()[-1]
        print(f"{race.name}: {entrant} failed: {reason}", file=sys.stderr)
        return None
    outcome = Outcome(*json.loads(done.stdout.splitlines()[-1]))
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
    cells = [
        race.name,
        duration(ours.seconds),
        f"{duration(fastest.seconds)} ({fastest.entrant})",
        f"**{ratio:.1f}x**",
        f"{race.target:g}x" + (f", missed: {' and '.join(misses)}" if misses else ""),
        f"{ours.quality:.6g} / {best:.6g}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the workloads to run")
    parser.add_argument("--measure", nargs=2, metavar=("WORKLOAD", "ENTRANT"), help="time one")
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(RACES[arguments.measure[0]], arguments.measure[1])))
        return
    print("| Workload | pyml | Fastest peer | Ratio | Target | Quality, pyml / best peer |")
    print("|---|---|---|---|---|---|")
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
