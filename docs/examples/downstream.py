"""A typed program that builds on pyml: it trains a model from a file, and ships it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import pyml


def train(table: Path, target: str, destination: Path) -> float:
    """Save a forest, and return its cross-validated accuracy."""
    X, y = pyml.read_csv(table, target)
    forest = pyml.RereRandomForest(50, max_depth=8)
    pyml.save(assert_type(forest.fit(X, y), pyml.RereRandomForest), destination)
    return pyml.CrossValidation.k_fold_cross_validation(forest, X, y).mean_score


def probabilities(model_file: Path, rows: list[list[float]]) -> NDArray[np.float64]:
    forest: pyml.RereRandomForest = pyml.load(model_file)
    return forest.predict_proba(rows)


with TemporaryDirectory() as folder:
    table, model_file = Path(folder, "iris.csv"), Path(folder, "iris.pyml")
    iris = pyml.datasets.load_iris(as_frame=True)
    iris.data.assign(species=iris.target).to_csv(table, index=False)
    print(f"accuracy {train(table, 'species', model_file):.2f}")
    print(probabilities(model_file, [[5.0, 3.4, 1.5, 0.2]]))
