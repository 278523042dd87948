"""Compares the default ensembles with LightGBM that Optuna tunes for 30 times as long."""

import re
import sys
import time

import lightgbm
import numpy as np
import optuna
import pandas as pd

import pyml
from asv_bench.accuracy.tables import TASKS, Task

TIME_FACTOR, N_FOLDS, MOST_ROUNDS, PATIENCE = 30, 3, 2000, 30
TABLES = "ames|mlc_churn|College|OJ|Saratoga|hpc_data"


def tuned_lightgbm(X: pd.DataFrame, y: np.ndarray, task: Task, seconds: float) -> tuple:
    """The best setting by cross-validation, fitted on all rows, and the number of trials."""
    n_classes = int(y.max()) + 1 if task.has_labels else 0
    loss = {0: "regression", 2: "binary"}.get(n_classes, "multiclass")
    fixed = {"objective": loss, "num_class": n_classes if n_classes > 2 else 1, "verbose": -1}
    fixed |= {"subsample_freq": 1, "feature_pre_filter": False}
    data = lightgbm.Dataset(X, y, free_raw_data=False)

    def held_out_loss(trial: optuna.Trial) -> float:
        trial.suggest_float("learning_rate", 0.02, 0.3, log=True)
        trial.suggest_int("num_leaves", 4, 128, log=True)
        trial.suggest_int("min_child_samples", 2, 100, log=True)
        trial.suggest_float("subsample", 0.5, 1)
        trial.suggest_float("colsample_bytree", 0.3, 1)
        trial.suggest_float("reg_lambda", 1e-3, 30, log=True)
        stop = [lightgbm.early_stopping(PATIENCE, verbose=False)]
        options = {"nfold": N_FOLDS, "stratified": task.has_labels, "callbacks": stop}
        losses = next(
            iter(lightgbm.cv(fixed | trial.params, data, MOST_ROUNDS, **options).values())
        )
        trial.set_user_attr("rounds", len(losses))
        return losses[-1]

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(held_out_loss, timeout=seconds)
    best = study.best_trial
    return lightgbm.train(fixed | best.params, data, best.user_attrs["rounds"]), len(study.trials)


def compare(task: Task) -> str:
    """On the first fold of the accuracy benchmark."""
    X, y = task.load()
    is_test = task.test_masks(y)[0]
    ensemble = pyml.EnsembleClassifier() if task.has_labels else pyml.EnsembleRegressor()
    ensemble.fit(X[:200], y[:200])  # keeps imports out of the time
    started = time.perf_counter()
    ensemble.fit(X[~is_test], y[~is_test])
    seconds = time.perf_counter() - started
    ours = (ensemble.predict_proba if task.has_labels else ensemble.predict)(X[is_test])
    peer, n_trials = tuned_lightgbm(X[~is_test], y[~is_test], task, TIME_FACTOR * seconds)
    theirs = peer.predict(X[is_test])
    theirs = np.c_[1 - theirs, theirs] if task.has_labels and theirs.ndim == 1 else theirs
    ratio = task.loss(y[is_test], ours) / task.loss(y[is_test], theirs)
    return f"| {task.table} | {seconds:.2f} s | {n_trials} | {ratio:.3f} |"


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| Table | Ensemble's fit | Optuna's trials | Loss, ensemble / tuned LightGBM |")
    print("|---|---|---|---|")
    for task in TASKS:
        if re.search(sys.argv[1] if sys.argv[1:] else TABLES, task.table):
            print(compare(task), flush=True)
