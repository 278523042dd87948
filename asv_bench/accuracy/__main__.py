"""Compares boosters at their default settings on real tables, and prints docs/accuracy.md's table.

Each library runs in a process of its own, since their OpenMP runtimes interfere. Results are kept
in asv_bench/.asv/accuracy, so a run of some libraries is shown beside the last run of the others.
"""

import argparse
import json
import re
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd

from asv_bench.accuracy.libraries import LIBRARIES
from asv_bench.accuracy.tables import TASKS, Task
from asv_bench.benchmarks.data import CACHE
from asv_bench.timing import duration

SAVED = CACHE.parent / "accuracy"
REFERENCE = "CatBoost"
WARM_UP_ROWS = 200


def saved_results(library: str) -> dict[str, dict[str, float]]:
    path = SAVED / f"{library}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def measure(library: str, task: Task) -> dict[str, float]:
    """The loss over all test rows, and the mean time of a fit."""
    X, y = task.load()
    masks, predicted, seconds = task.test_masks(y), [], []
    for is_test in masks:
        train = X[~is_test], y[~is_test]
        started = time.perf_counter()
        model = LIBRARIES[library](*train, task.has_labels)
        seconds.append(time.perf_counter() - started)
        predicted.append((model.predict_proba if task.has_labels else model.predict)(X[is_test]))
    truth = np.concatenate([y[is_test] for is_test in masks])
    loss = task.loss(truth, np.concatenate(predicted))
    return {"loss": float(loss), "seconds": float(np.mean(seconds))}


def warm_up(library: str) -> None:
    """Keep imports and JIT compilation out of the times."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(WARM_UP_ROWS, 3)), columns=list("abc"))
    X["level"] = pd.Categorical(rng.choice(list("pqrs"), WARM_UP_ROWS))
    for n_classes in (2, 3):
        LIBRARIES[library](X, np.arange(WARM_UP_ROWS) % n_classes, True)
    LIBRARIES[library](X, X["a"].to_numpy(), False)


def measure_all(library: str, tasks: list[Task]) -> None:
    warnings.simplefilter("ignore")
    warm_up(library)
    SAVED.mkdir(parents=True, exist_ok=True)
    results = saved_results(library)
    for task in tasks:
        results[task.table] = measure(library, task)
        print(f"{library}: {task.table}: {results[task.table]}", file=sys.stderr)
        (SAVED / f"{library}.json").write_text(json.dumps(results, indent=1))


def collect(tasks: list[Task], figure: str) -> pd.DataFrame:
    """A row for each task, and a column for each library that has run on all of them."""
    found = {library: saved_results(library) for library in LIBRARIES}
    return pd.DataFrame(
        {
            library: {task.table: results[task.table][figure] for task in tasks}
            for library, results in found.items()
            if all(task.table in results for task in tasks)
        }
    )


def summarize(losses: pd.DataFrame, seconds: pd.DataFrame) -> pd.DataFrame:
    ratios = losses.div(losses[REFERENCE], axis=0)
    figures = {
        "loss": np.exp(np.log(ratios).mean()),
        "won": (ratios < 1).sum(),
        "worst": ratios.max(),
        "seconds": np.exp(np.log(seconds).mean()),
    }
    return pd.DataFrame(figures).sort_values("loss")


def print_summary(summary: pd.DataFrame, n_tables: int) -> None:
    print(f"| Default model | Loss | Lower on, of {n_tables} | Worst table | Fit | Speed |")
    print("|---|---|---|---|---|---|")
    for row in summary.itertuples():
        speed = summary.seconds[REFERENCE] / row.seconds
        cells = f"{row.loss:.3f} | {row.won} | {row.worst:.2f} | {duration(row.seconds)}"
        print(f"| {row.Index} | {cells} | {speed:.1f}x |")


def draw(summary: pd.DataFrame, n_tables: int, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6, 3.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="0.8", linewidth=1, zorder=0)
    for row in summary.itertuples():
        point, color = (row.seconds, row.loss), "C3" if "pyml" in row.Index else "0.35"
        axes.scatter(*point, color=color)
        rise = -14 if "ensemble" in row.Index else 7  # below, since the booster is its neighbour
        axes.annotate(row.Index, point, (0, rise), textcoords="offset points", ha="center", c=color)
    axes.set_xscale("log")
    axes.margins(0.12)
    axes.set_title(f"Default settings, geometric mean of {n_tables} real tables")
    axes.set(xlabel="Seconds to fit", ylabel=f"Held-out loss / {REFERENCE}'s")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="tuning", help="a regex for 'suite table'")
    parser.add_argument("--run", nargs="*", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--plot", metavar="PNG", help="draw loss against time")
    parser.add_argument("--measure", choices=LIBRARIES, help="run one library in this process")
    arguments = parser.parse_args()
    tasks = [task for task in TASKS if re.search(arguments.pattern, f"{task.suite} {task.table}")]
    if not tasks:
        parser.error(f"no table matches {arguments.pattern!r}")
    if arguments.measure:
        measure_all(arguments.measure, tasks)
        return
    for library in arguments.run:
        command = ["-m", "asv_bench.accuracy", arguments.pattern, "--measure", library]
        subprocess.run([sys.executable, *command], check=True)
    losses = collect(tasks, "loss")
    print(losses.to_string(float_format="{:.5g}".format), end="\n\n")
    if REFERENCE in losses:
        summary = summarize(losses, collect(tasks, "seconds"))
        print_summary(summary, len(tasks))
        if arguments.plot:
            draw(summary, len(tasks), arguments.plot)


if __name__ == "__main__":
    main()
