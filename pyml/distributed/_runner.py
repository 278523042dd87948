"""Hands task graphs to Dask: to the current client if there is one, else to a local scheduler."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, wait
from typing import Any, TypeAlias
from uuid import uuid4

import dask.config
import dask.threaded
from dask.base import get_scheduler

from pyml._core.threads import thread_count
from pyml._source import Worker

Graph: TypeAlias = dict[Hashable, Any]

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 30.0  # for a worker to come back, once the cluster has lost them all


class WorkerLostError(RuntimeError):
    """A fit lost a worker, and with it something that Dask cannot compute again."""

    def __str__(self) -> str:
        return f"{self.args[0]}. The model is unchanged; fit it again."


def new_name(label: str) -> str:
    """A name for tasks that no others share."""
    return f"{label.strip('_')}-{uuid4().hex}"


class Runner:
    """Runs graphs on a local scheduler, whose tasks each take one of `n_threads` threads."""

    def __init__(self, get: Callable[..., Any], n_threads: int) -> None:
        self.get, self.n_threads = get, n_threads

    def compute(self, graph: Graph, keys: list[Hashable]) -> list[Any]:
        return list(self.get(graph, keys, num_workers=self.n_threads))


class ClusterRunner(Runner):
    """Runs graphs on a client's cluster, and never waits for workers that are gone for good."""

    def __init__(self, client: Any) -> None:
        self.client = client
        # A cluster that starts empty is taken to be adaptive: it may empty again, and come back.
        self.patience = PATIENCE_SECONDS if client.nthreads() else math.inf
        super().__init__(client.get, 0)
        self.n_threads = sum(self.thread_counts().values())

    def compute(self, graph: Graph, keys: list[Hashable]) -> list[Any]:
        return self.gather(self.submit(graph, keys))

    def submit(self, graph: Graph, keys: list[Hashable]) -> list[Any]:
        """Futures, whose results stay on the workers."""
        # Large values travel in the graph on purpose: scattered, they would die with their worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return list(self.get(graph, keys, sync=False))

    def gather(self, futures: list[Any]) -> list[Any]:
        from distributed import KilledWorker

        gathering = asyncio.run_coroutine_threadsafe(
            self.client.gather(futures, asynchronous=True), self.client.loop.asyncio_loop
        )
        last_seen = time.monotonic()
        try:
            while wait([gathering], POLL_SECONDS).not_done:
                if self.client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > self.patience:
                    raise WorkerLostError("The cluster has lost all its workers")
            return list(gathering.result())
        except KilledWorker as error:
            raise WorkerLostError("One block killed its workers, perhaps by its size") from error
        except CancelledError as error:
            raise WorkerLostError(
                "Dask lost or cancelled data that it cannot compute again"
            ) from error
        finally:
            gathering.cancel()

    def thread_counts(self) -> dict[str, int]:
        """By address. An adaptive cluster starts workers only once there is a task for them."""
        while not (counts := self.client.nthreads()):
            key = new_name("wake")
            self.compute({key: (int,)}, [key])
        return dict(counts)

    def workers(self, n_jobs: int | None = None) -> dict[str, Worker]:
        """By address, those with the most threads first."""
        widest = sorted(self.thread_counts().items(), key=lambda worker: -worker[1])
        listed = self.client.scheduler_info()["workers"].values()  # may be only the first few
        memory = min((worker["memory_limit"] or math.inf for worker in listed), default=0)
        most = n_jobs if n_jobs and n_jobs > 0 else widest[0][1]
        return {address: Worker(min(threads, most), memory) for address, threads in widest}


def current_runner(n_jobs: int | None) -> Runner:
    """The runner for the scheduler that `dask.compute` would use."""
    get = get_scheduler() or dask.threaded.get
    if hasattr(client := getattr(get, "__self__", None), "scatter"):
        return ClusterRunner(client)
    configured = dask.config.get("num_workers", None) if n_jobs is None else None
    return Runner(get, configured or thread_count(n_jobs))
