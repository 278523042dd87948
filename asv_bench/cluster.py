"""Measures pyml.distributed, and prints the tables of docs/distributed.md.

python -m asv_bench.cluster race [PATTERN]     beside dask-ml and xgboost.dask, on one cluster
python -m asv_bench.cluster capped [PATTERN]   out of core, on four times a memory cap
"""

import argparse
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.base import clone

import pyml
from asv_bench.benchmarks import data
from asv_bench.timing import duration

N_WORKERS, N_BLOCKS = 2, 8
MAX_RUNS, SECONDS_PER_ENTRANT = 5, 4
CAP_BYTES, FILE_ROWS, FILE_COLUMNS = 2**29, 2**15, 128


class Workload(NamedTuple):
    """`peer(X, y)` fits a peer. `quality(model, X, y)` takes either model; lower is better."""

    load: Callable[[], data.Table]
    model: Any
    peer: Callable[[Any, Any], Any]
    quality: Callable[[Any, Any, Any], float]
    options: tuple[tuple[str, Any], ...] = ()


def dask_ml(path: str, **parameters: Any) -> Callable[[Any, Any], Any]:
    module, name = path.split(".")
    return lambda X, y: getattr(import_module(f"dask_ml.{module}"), name)(**parameters).fit(X, y)


def xgboost_dask(X: Any, y: Any) -> Any:
    xgboost, client = import_module("xgboost.dask"), Client.current()
    parameters = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 6, "lambda": 1}
    loopback = import_module("xgboost.collective").Config(tracker_host_ip="127.0.0.1")
    table = xgboost.DaskQuantileDMatrix(client, X, y)
    return xgboost.train(client, parameters, table, 100, coll_cfg=loopback)["booster"]


def scores(model: Any, X: Any) -> Any:
    if hasattr(model, "coef_"):
        return X @ np.ravel(model.coef_) + model.intercept_
    if hasattr(model, "inplace_predict"):
        return model.inplace_predict(X, predict_type="margin")
    return model.decision_function(X)


def log_loss(model: Any, X: Any, y: Any) -> float:
    return float(np.logaddexp(0, (1 - 2 * y) * scores(model, X)).mean())


def squared_error(model: Any, X: Any, y: Any) -> float:
    return float(np.mean((scores(model, X) - y) ** 2))


def inertia(model: Any, X: Any, y: Any) -> float:
    centres = np.asarray(model.cluster_centers_)
    exact = pyml.KMeansPlusPlus(len(centres), init=centres).fit(centres)
    return -exact.score(X) / len(X)


def variance_left(model: Any, X: Any, y: Any) -> float:
    return float(1 - (X @ model.components_.T).var(axis=0).sum() / X.var(axis=0).sum())


def scale_error(model: Any, X: Any, y: Any) -> float:
    return float(np.abs(model.scale_ / X.std(axis=0) - 1).max())


LOGISTIC, BOOSTER, K_MEANS = (
    pyml.RereLogisticRegression(),
    pyml.RereXGboost(100, learning_rate=0.1),
    pyml.KMeansPlusPlus(64),
)
# Newton's method is dask-ml's fastest solver here. It takes no penalty.
PEER_LEAST_SQUARES = dask_ml("linear_model.LinearRegression", solver="newton")
PEER_LOGISTIC = dask_ml("linear_model.LogisticRegression", solver="newton", tol=1e-3)
PEER_SCALER = dask_ml("preprocessing.StandardScaler")
PEER_K_MEANS = dask_ml(
    "cluster.KMeans",
    n_clusters=64,
    max_iter=10,
    init_max_iter=2,
    oversampling_factor=128,
    random_state=0,
)


def pca(load: Callable[[], data.Table], count: int) -> Workload:
    """The peer is randomised. On Fashion, two power iterations are closer than none or four."""
    peer = dask_ml("decomposition.PCA", n_components=count, iterated_power=2, random_state=0)
    return Workload(load, pyml.RerePCA(count), peer, variance_left)


WORKLOADS = {
    "Z-score, tall": Workload(data.tall, pyml.ZScoreScaler(), PEER_SCALER, scale_error),
    "Least squares, tall": Workload(
        data.tall, pyml.RereLinearRegression(), PEER_LEAST_SQUARES, squared_error
    ),
    "Logistic, tall binary": Workload(data.tall_binary, LOGISTIC, PEER_LOGISTIC, log_loss),
    "Logistic, nonlinear": Workload(data.nonlinear, LOGISTIC, PEER_LOGISTIC, log_loss),
    "PCA, tall": pca(data.tall, 10),
    "PCA, Fashion": pca(data.fashion, 50),
    "k-means, blobs": Workload(data.blobs, K_MEANS, PEER_K_MEANS, inertia),
    "k-means, Fashion": Workload(data.fashion, K_MEANS, PEER_K_MEANS, inertia),
    "Boosting, flights": Workload(data.flights, BOOSTER, xgboost_dask, log_loss),
    "Boosting, nonlinear": Workload(data.nonlinear, BOOSTER, xgboost_dask, log_loss),
    "Boosting, nonlinear, 2 shards": Workload(
        data.nonlinear, BOOSTER, xgboost_dask, log_loss, (("n_shards", 2),)
    ),
}


def local_cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=N_WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def timed(call: Callable[[], Any], warm_up: Callable[[], Any]) -> tuple[float, Any]:
    warm_up()
    times: list[float] = []
    while len(times) < MAX_RUNS and sum(times) < SECONDS_PER_ENTRANT:
        started = time.perf_counter()
        model = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times), model


def persisted(client: Client, array: Any) -> Any:
    """Deal the blocks to the workers in turn."""
    workers, parts = list(client.nthreads()), np.array_split(array, N_BLOCKS)
    futures = [
        client.scatter(part, workers[i % N_WORKERS], hash=False) for i, part in enumerate(parts)
    ]
    blocks = [
        da.from_delayed(future, part.shape, array.dtype)
        for future, part in zip(futures, parts, strict=True)
    ]
    whole = da.concatenate(blocks).persist()
    wait(whole)
    return whole


def race(client: Client, name: str, workload: Workload) -> str:
    X, y = workload.load()
    whole = persisted(client, X), persisted(client, y)
    small = persisted(client, X[:8000]), persisted(client, y[:8000])

    def ours(X: Any, y: Any) -> Any:
        return pyml.distributed.fit(clone(workload.model), X, y, **dict(workload.options))

    seconds, model = timed(lambda: ours(*whole), lambda: ours(*small))
    peer_seconds, peer = timed(lambda: workload.peer(*whole), lambda: workload.peer(*small))
    qualities = " / ".join(f"{workload.quality(fitted, X, y):.5g}" for fitted in (model, peer))
    ratio = f"**{peer_seconds / seconds:.1f}x**"
    return f"| {name} | {duration(seconds)} | {duration(peer_seconds)} | {ratio} | {qualities} |"


CAPPED = {
    "Least squares": pyml.RereLinearRegression(),
    "Logistic": LOGISTIC,
    "PCA": pyml.RerePCA(10),
    "k-means": pyml.KMeansPlusPlus(16),
}


def write_files(folder: Path) -> None:
    """Four times the cap, in float64: 16 blobs, labelled by a noisy plane."""
    rng = np.random.default_rng(0)
    centres, coef = rng.normal(0, 0.5, (16, FILE_COLUMNS)), rng.normal(0, 0.1, FILE_COLUMNS)
    for index in range(4 * CAP_BYTES // (8 * FILE_ROWS * FILE_COLUMNS)):
        X = (
            rng.standard_normal((FILE_ROWS, FILE_COLUMNS))
            + centres[rng.integers(16, size=FILE_ROWS)]
        )
        np.save(folder / f"X{index:03}.npy", X)
        np.save(folder / f"y{index:03}.npy", X @ coef + rng.logistic(size=FILE_ROWS) > 0)


def fit_under_cap(name: str, folder: Path, quarters: int) -> None:
    """Any allocation beyond the cap fails. Mapped files escape it, but count in the peak."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    paths = [sorted(folder.glob(f"{kind}*.npy")) for kind in "Xy"]
    X, y = (pyml.distributed.read_npy(own[: len(own) * quarters // 4]) for own in paths)
    started = time.perf_counter()
    pyml.distributed.fit(CAPPED[name], X, y)
    seconds = time.perf_counter() - started
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    print(f"{duration(seconds)}, {int(peak[1]) // 1024} MiB")


def capped(name: str, folder: Path) -> str:
    command = [sys.executable, "-m", "asv_bench.cluster", "capped", name, "--measure", str(folder)]
    cells = [
        subprocess.check_output([*command, size], text=True, timeout=600).strip() for size in "124"
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", choices=["race", "capped"])
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the workloads to run")
    parser.add_argument("--measure", nargs=2, metavar=("FOLDER", "QUARTERS"), help="one capped fit")
    arguments = parser.parse_args()
    chosen = re.compile(arguments.pattern, re.IGNORECASE).search
    warnings.simplefilter("ignore")
    if arguments.measure:
        fit_under_cap(arguments.pattern, Path(arguments.measure[0]), int(arguments.measure[1]))
    elif arguments.table == "capped":
        print("| Model | 512 MiB | 1 GiB | 2 GiB |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder))
            for name in filter(chosen, CAPPED):
                print(capped(name, Path(folder)), flush=True)
    else:
        print("| Workload | pyml | Peer | Ratio | Quality, pyml / peer |\n|---|---|---|---|---|")
        with local_cluster() as cluster, Client(cluster) as client:
            for name in filter(chosen, WORKLOADS):
                print(race(client, name, WORKLOADS[name]), flush=True)


if __name__ == "__main__":
    main()
