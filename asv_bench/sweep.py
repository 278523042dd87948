"""Times every operation on every form of input, and lists the worst ratios to the fastest peer.

Quality is not compared here; `compare` does that.
"""

import argparse
import json
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from asv_bench.benchmarks.operations import FORMS, OPERATIONS, SHAPES, sample
from asv_bench.timing import duration

SECONDS_PER_CASE, LONG_CALL = 0.02, 0.25

Case = tuple[str, str, str]


def cases(pattern: str) -> Iterator[Case]:
    for shape in SHAPES:
        for form in FORMS:
            for name, operation in OPERATIONS.items():
                is_wanted = re.search(pattern, f"{name}, {shape}, {form}")
                if is_wanted and shape in operation.shapes and form in operation.forms:
                    yield name, shape, form


def best_time(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < LONG_CALL and (len(times) < 3 or sum(times[1:]) < SECONDS_PER_CASE):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def measure(library: str, pattern: str) -> None:
    warnings.simplefilter("ignore")
    for name, shape, form in cases(pattern):
        if prepare := OPERATIONS[name].entrants.get(library):
            try:
                prepare(sample("150", "C float64"))()  # for the imports
                seconds = best_time(prepare(sample(shape, form)))
            except (ValueError, TypeError) as error:
                print(f"{library} refuses {name}, {form}: {str(error)[:60]}", file=sys.stderr)
            else:
                print(json.dumps([name, shape, form, seconds]), flush=True)


def measure_apart(library: str, pattern: str) -> dict[Case, float]:
    command = [sys.executable, "-m", "asv_bench.sweep", pattern, "--measure", library]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = [json.loads(line) for line in output.splitlines() if line.startswith('["')]
    return {(name, shape, form): seconds for name, shape, form, seconds in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for 'name, shape, form'")
    parser.add_argument("--measure", metavar="LIBRARY", help="time one library")
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure, arguments.pattern)
        return
    libraries = {key for name, *_ in cases(arguments.pattern) for key in OPERATIONS[name].entrants}
    times = {library: measure_apart(library, arguments.pattern) for library in sorted(libraries)}
    rows = []
    for case, ours in times.pop("pyml").items():
        if peers := [(found[case], name) for name, found in times.items() if case in found]:
            rows.append((min(peers)[0] / ours, ", ".join(case), ours, *min(peers)))
    for ratio, label, ours, theirs, peer in sorted(rows):
        print(f"| {label} | {duration(ours)} | {duration(theirs)} ({peer}) | {ratio:.2f}x |")


if __name__ == "__main__":
    main()
