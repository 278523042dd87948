"""python -m asv_bench.intervals [MODEL ...]: 90% intervals on the accuracy benchmark's tables.

For each regression table it prints the interval score (lower is better), the coverage, the lowest
coverage among the quarters of the rows by predicted value, and the processor time of fit and
prediction on one thread.
"""

import sys
import time
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import pyml

from .accuracy.tables import TASKS

COVERAGE = 0.9


class Outcome(NamedTuple):
    score: float
    coverage: float
    worst_quarter: float
    seconds: float


def own(model_type, X, y, new):
    model = model_type(n_jobs=1).fit(X, y)
    return model.predict(new), model.predict_interval(new, COVERAGE)


def mapie(X, y, new):
    """Conformalised quantile regression on LightGBM, with a quarter of the rows held out."""
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    booster = LGBMRegressor(objective="quantile", alpha=0.5, n_jobs=1, verbose=-1)
    model, is_held = ConformalizedQuantileRegressor(booster, COVERAGE), np.arange(len(y)) % 4 == 0
    X, new = (frame.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1) for frame in (X, new))
    model.fit(X[~is_held], y[~is_held]).conformalize(X[is_held], y[is_held])
    predictions, bounds = model.predict_interval(new)
    return predictions, np.sort(bounds[:, :, 0])


def quantile_forest(X, y, new):
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(random_state=0).fit(as_codes(X), y)
    quantiles = model.predict(as_codes(new), [0.5, (1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    return quantiles[:, 0], quantiles[:, 1:]


def as_codes(X: pd.DataFrame) -> np.ndarray:
    codes = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    return np.nan_to_num(codes.to_numpy(float), nan=-1e9)  # it takes no gaps


MODELS = {
    "ensemble": partial(own, pyml.EnsembleRegressor),
    "forest": partial(own, pyml.RereRandomForestRegressor),
    "booster": partial(own, pyml.RereXGboostRegressor),
    "mapie": mapie,
    "quantile-forest": quantile_forest,
}


def judge(y: np.ndarray, predictions: np.ndarray, bounds: np.ndarray, seconds: float) -> Outcome:
    """The score is the width, plus 2 / (1 - COVERAGE) times any miss (Gneiting and Raftery)."""
    misses = np.maximum(bounds[:, 0] - y, 0) + np.maximum(y - bounds[:, 1], 0)
    score = np.mean(bounds[:, 1] - bounds[:, 0] + 2 / (1 - COVERAGE) * misses)
    quarters = np.array_split(misses[np.argsort(predictions, kind="stable")] == 0, 4)
    return Outcome(score, np.mean(misses == 0), min(map(np.mean, quarters)), seconds)


def measure(task, model) -> Outcome:
    X, y = task.load()
    masks, start = task.test_masks(y), time.process_time()
    folds = [(y[held], *model(X[~held], y[~held], X[held])) for held in masks]
    seconds = (time.process_time() - start) / len(masks)
    return judge(*map(np.concatenate, zip(*folds, strict=True)), seconds)


def main(names: list[str]) -> None:
    print(f"{'table':36}{'model':16}{'score':>10}{'coverage':>10}{'worst':>8}{'seconds':>9}")
    for task in TASKS:
        for name in [] if task.has_labels else names:
            score, coverage, worst, seconds = measure(task, MODELS[name])
            figures = f"{score:10.4g}{coverage:10.3f}{worst:8.3f}{seconds:9.2f}"
            print(f"{task.table:36}{name:16}{figures}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
