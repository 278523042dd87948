"""Checks that onnxruntime predicts what pyml does, for default models on every real table."""

import argparse
import re
import sys
import warnings
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

import pyml
from asv_bench.accuracy.tables import TASKS, Task

TOLERANCE = 1e-6
FEED_TYPES = {"tensor(double)": np.float64, "tensor(string)": object}


def largest_difference(model: Any, X: pd.DataFrame) -> float:
    """Between the two predictions or probabilities. Another label counts as infinite."""
    session = onnxruntime.InferenceSession(pyml.export.to_onnx(model).SerializeToString())
    feed = {
        port.name: column.to_numpy(FEED_TYPES[port.type])
        for port, (_, column) in zip(session.get_inputs(), X.items(), strict=True)
    }
    *labels, values = session.run(None, feed)
    if labels and (labels[0] != model.predict(X)).any():
        return np.inf
    return float(np.abs(values - (model.predict_proba if labels else model.predict)(X)).max())


def differences(task: Task, most_rows: int | None = None) -> dict[str, float]:
    """For the default ensemble and each of its members, on the training rows and the others."""
    X, y = task.load()
    training = np.flatnonzero(~task.test_masks(y)[0])[:most_rows]
    ensemble = pyml.EnsembleClassifier() if task.has_labels else pyml.EnsembleRegressor()
    ensemble.fit(X.iloc[training], y[training])
    models = dict(zip(("forest", "linear", "booster"), ensemble.estimators_.values(), strict=True))
    return {
        name: largest_difference(model, X)
        for name, model in (models | {"ensemble": ensemble}).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for 'suite table'")
    parser.add_argument("--rows", type=int, help="train on at most so many rows")
    arguments = parser.parse_args()
    tasks = [task for task in TASKS if re.search(arguments.pattern, f"{task.suite} {task.table}")]
    if not tasks:
        parser.error(f"no table matches {arguments.pattern!r}")
    warnings.simplefilter("ignore")
    found = []
    for task in tasks:
        own = differences(task, arguments.rows)
        print(
            f"{task.table:36}", *(f"{name} {size:.0e} " for name, size in own.items()), flush=True
        )
        found += own.values()
    print(f"The largest difference on {len(tasks)} tables is {np.max(found):.1e}.")
    sys.exit(not np.max(found) <= TOLERANCE)


if __name__ == "__main__":
    main()
