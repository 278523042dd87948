"""Time and peak memory at a usual size, and at ten times that size. For Linux."""

import argparse
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from asv_bench.benchmarks import data
from asv_bench.benchmarks.races.race import make
from asv_bench.timing import Worker, duration

FACTOR, TIME_LIMIT = 10, 900


def mixed_frame(n_rows: int) -> data.Table:
    """Ten numbers, a date, and three text columns of 5, 100 and a level for each 100 rows."""
    import pandas as pd

    rng = np.random.default_rng(0)
    X = pd.DataFrame(data.correlated(rng, n_rows, 10)).add_prefix("x")
    X["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1000, n_rows)
    y = np.sin(X["x0"]) + X["x1"] * X["x2"] / 4 + X["x3"] + rng.standard_normal(n_rows)
    for name, n_levels in {"few": 5, "some": 100, "many": n_rows // 100}.items():
        codes = rng.integers(0, n_levels, n_rows)
        X[name] = np.char.add("level ", np.arange(n_levels).astype(str))[codes]
        y += rng.normal(0, 0.5, n_levels)[codes]
    return X, y.to_numpy()


def counts(n_rows: int) -> data.Table:
    X, y = mixed_frame(n_rows)
    return X, np.random.default_rng(0).poisson(np.exp(y / 8))


def groups(n_rows: int, n_columns: int, n_groups: int) -> data.Table:
    """Gaussian groups that vary in at most ten directions, with a little noise in all."""
    rng, n_latent = np.random.default_rng(0), min(10, n_columns)
    labels = rng.integers(0, n_groups, n_rows)
    latent = rng.normal(0, 3, (n_groups, n_latent))[labels] + rng.normal(size=(n_rows, n_latent))
    X = latent.astype(np.float32) @ rng.standard_normal((n_latent, n_columns), np.float32)
    return X + 0.3 * rng.standard_normal(X.shape, np.float32), labels


def words(n_rows: int, n_columns: int) -> data.Table:
    X, y = data.text()
    return X[:n_rows, :n_columns], y[:n_rows]


@dataclass(frozen=True)
class Case:
    estimator: str
    load: Callable[[int], data.Table]
    n_rows: int
    parameters: dict[str, Any] = field(default_factory=dict)
    then: Callable[[Any, Any], Any] | None = None


def intervals(model: Any, X: Any) -> Any:
    return model.predict_interval(X)


EMBEDDINGS = partial(groups, n_columns=50, n_groups=30)
CASES = {
    "Default boosting, with intervals": Case(
        "RereXGboostRegressor", mixed_frame, 20_000, then=intervals
    ),
    "Forest, with intervals": Case(
        "RereRandomForestRegressor", mixed_frame, 10_000, then=intervals
    ),
    "Ensemble": Case("EnsembleRegressor", mixed_frame, 10_000),
    "Least squares with text and dates": Case("RereLinearRegression", mixed_frame, 100_000),
    "Poisson with text and dates": Case("RereGLM", counts, 100_000, {"family": "poisson"}),
    "Chosen lasso, 200 columns": Case(
        "RereLasso",
        lambda n_rows: data.linear_problem(n_rows, 200, 30),
        80_000,
        {"lambda1": "auto"},
    ),
    "HDBSCAN, 5 columns": Case(
        "HDBSCANClustering", partial(groups, n_columns=5, n_groups=30), 200_000
    ),
    "HDBSCAN, 50 columns": Case("HDBSCANClustering", EMBEDDINGS, 70_000),
    "Local outlier factor, 50 columns": Case("LocalOutlierFactor", EMBEDDINGS, 70_000),
    "UMAP, 50 columns": Case("RereUMAP", lambda n_rows: (EMBEDDINGS(n_rows)[0], None), 100_000),
    "Logistic, 50 columns, a class for each 100 rows": Case(
        "RereLogisticRegression",
        lambda n_rows: groups(n_rows, 50, n_rows // 100),
        10_000,
        {"lambda2": 1e-4},
    ),
    "Least squares, sparse, twice as wide as tall": Case(
        "RereLinearRegression", lambda n_rows: words(n_rows, 2 * n_rows), 5000
    ),
    "Regression forest, sparse, 100,000 columns": Case(
        "RereRandomForestRegressor", partial(words, n_columns=100_000), 2000
    ),
}


def megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(name: str, n_rows: int) -> str:
    """The time, and the peak memory beyond the input's."""
    case = CASES[name]
    model, (X, y) = make(f"pyml.{case.estimator}", **case.parameters), case.load(n_rows)
    make("pyml.RereRidge").fit(np.eye(3), np.ones(3))  # for the imports
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident, started = megabytes("VmRSS"), time.perf_counter()
    model.fit(X, y)
    if case.then:
        case.then(model, X)
    seconds = time.perf_counter() - started
    return f"{duration(seconds)}, {megabytes('VmHWM') - resident:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the cases")
    pattern = re.compile(parser.parse_args().pattern, re.IGNORECASE)
    print("| Fit | Rows | At that size | At ten times |\n|---|---|---|---|")
    for name in filter(pattern.search, CASES):
        cells = [name, f"{CASES[name].n_rows:,}"]
        for factor in (1, FACTOR):
            with Worker() as worker:
                cells.append(
                    worker.run(partial(measure, name, factor * CASES[name].n_rows), TIME_LIMIT)
                )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
