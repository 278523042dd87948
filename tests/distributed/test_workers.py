"""Workers that die in mid-fit, and the threads that workers use."""

import os
import signal
import threading
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

import pyml
from pyml.distributed import WorkerLostError, _blocks, _runner, fit
from pyml.distributed._blocks import DaskBlocks
from pyml.distributed._source import DaskSource
from tests.distributed.support import blocked, both_fits, classification, local_cluster, regression
from tests.distributed.test_trees import Squared, assert_same_trees


class Fatal(Squared):
    """Kills one worker on its third round."""

    def __init__(self, victim):
        self.victim, self.n_calls = victim, 0

    def compute_hessian(self, predictions, targets):
        self.n_calls += 1
        if self.n_calls == 3 and os.getpid() == self.victim:
            os.kill(self.victim, signal.SIGKILL)
        return np.ones_like(predictions)


def first_worker(client):
    client.wait_for_workers(2, timeout=120)
    return min(client.run(os.getpid).values())


def after_round(monkeypatch, number, action):
    rounds, reduce = [], DaskBlocks.reduce_lists

    def counting(*arguments):
        result = reduce(*arguments)
        rounds.append(None)
        if len(rounds) == number:
            action()
        return result

    monkeypatch.setattr(DaskBlocks, "reduce_lists", counting)
    return rounds


def test_rounds_survive_a_killed_worker(cluster, monkeypatch):
    X, y = classification()
    expected = fit(pyml.RereLinearSVM(), blocked(X), y)
    victim = first_worker(cluster)
    rounds = after_round(monkeypatch, 3, lambda: os.kill(victim, signal.SIGKILL))
    assert np.array_equal(fit(pyml.RereLinearSVM(), blocked(X), y).coef_, expected.coef_)
    assert len(rounds) > 3


def test_boosting_reports_a_killed_worker_and_can_be_run_again(cluster):
    X, y = regression()
    model = pyml.RereXGboostRegressor(4, learning_rate=0.1, loss=Fatal(first_worker(cluster)))
    with pytest.raises(WorkerLostError, match="part of the binned table"):
        fit(model, blocked(X), y, n_shards=2)
    assert not hasattr(model, "n_features_in_")
    fit(model, blocked(X), y, n_shards=2)
    assert np.array_equal(model.predict(X), clone(model).fit(X, y).predict(X))
    cluster.wait_for_workers(2, timeout=120)


def test_a_forest_survives_a_killed_worker(cluster, monkeypatch):
    X, y = classification()
    victim, spread = first_worker(cluster), DaskSource.spread

    def killing(*arguments):
        grown = spread(*arguments)
        os.kill(victim, signal.SIGKILL)
        return grown

    monkeypatch.setattr(DaskSource, "spread", killing)
    model = pyml.RereRandomForest(5)
    assert fit(clone(model), blocked(X), y).oob_score_ == model.fit(X, y).oob_score_
    cluster.wait_for_workers(2, timeout=120)


def test_losing_every_worker_ends_the_wait(monkeypatch):
    X, y = classification()
    monkeypatch.setattr(_runner, "PATIENCE_SECONDS", 0)
    with local_cluster(1, processes=False) as client, client.as_current():
        after_round(monkeypatch, 2, lambda: client.sync(client.cluster.workers[0].close))
        with pytest.raises(WorkerLostError, match="all its workers"):
            fit(pyml.RereLinearSVM(), blocked(X), y)


def test_losing_scattered_data_is_reported(monkeypatch):
    X, y = classification()
    with local_cluster(processes=False) as client, client.as_current():
        holder = client.cluster.workers[0]
        features = da.from_delayed(client.scatter(X, holder.address), X.shape, X.dtype)
        monkeypatch.setattr(_blocks, "KEPT_SHARE", 0)
        after_round(monkeypatch, 2, lambda: client.sync(holder.close))
        with pytest.raises(WorkerLostError, match="cannot compute again"):
            fit(pyml.RereLinearSVM(), features, y)


def test_shards_with_several_threads_grow_the_same_trees():
    X, y = classification(2, n_rows=50_000)
    model = pyml.RereXGboost(3, max_depth=3)
    with local_cluster(2, 2, processes=False) as client, client.as_current():
        assert_same_trees(*both_fits(model, X, y, None, (20_001, 29_999), n_shards=2))


def count_native_threads():
    return len(list(Path("/proc/self/task").iterdir())) - threading.active_count()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads through /proc")
def test_workers_start_no_threads_of_their_own(cluster):
    """OpenMP's threads outlive their loop, so any that a task had started would still be there."""
    X, y = classification(2, n_rows=40_000, n_columns=20)
    features = blocked(X, (20_000, 20_000)).persist()
    cluster.run(exec, "import pyml.distributed")
    before = cluster.run(count_native_threads)
    models = [
        pyml.RereLogisticRegression(tol=0.1),
        pyml.RereXGboost(1),
        pyml.RereRandomForest(4, max_depth=3),
    ]
    for model in models:
        fit(model.set_params(n_jobs=4), features, y)
        pyml.distributed.predict(model, features).compute()
    assert cluster.run(count_native_threads) == before
