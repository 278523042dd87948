"""Runs jobs in lockstep on Dask actors, one to a worker. This process adds up their sums."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyml._core.threads import own_threads
from pyml._source.lockstep import Pooled
from pyml._source.source import Job, Report
from pyml.distributed._runner import POLL_SECONDS, ClusterRunner, WorkerLostError, new_name

LOST = "A worker that held part of the binned table was lost"


class Reply(NamedTuple):
    """The sums to pool next, or at the end None and the result."""

    sums: Any
    result: Any
    progress: int


class Actor:
    """Dask may build this again after a loss, but only `start` gives it a computation."""

    def __init__(self, blocks: list[Any]) -> None:
        self.blocks, self.progress = blocks, 0
        self.steps: Pooled[Any] | None = None

    def start(self, job: Job[Any], threads: int) -> Reply:
        self.steps, self.blocks = job(self.blocks, threads, self._report), []
        return self.resume(None)

    def resume(self, totals: Any) -> Reply:
        if self.steps is None:
            raise WorkerLostError(LOST)
        try:
            with own_threads(1):
                return Reply(self.steps.send(totals), None, self.progress)
        except StopIteration as end:
            return Reply(None, end.value, self.progress)

    def _report(self, progress: int) -> None:
        self.progress = progress


def start_actors(runner: ClusterRunner, workers: list[str], inputs: list[list[Any]]) -> list[Any]:
    """Futures of actors that take the futures in `inputs`, each on its worker while that lives."""
    return [
        runner.client.submit(
            Actor,
            blocks,
            actor=True,
            key=new_name("actor"),
            workers=[worker],
            allow_other_workers=True,
        )
        for worker, blocks in zip(workers, inputs, strict=True)
    ]


def run_actors(
    runner: ClusterRunner, started: list[Any], jobs: Sequence[tuple[Job[Any], int]], report: Report
) -> Any:
    """Run a job with its threads on each actor, and return the result on which they agree."""
    actors = runner.gather(started)
    with runner.client.as_current():  # a handle attaches itself to the client that is current
        actors = [copy.copy(actor) for actor in actors]

    def call(method: str, arguments: Sequence[Any]) -> list[Reply]:
        try:
            methods = [getattr(actor, method) for actor in actors]
        except RuntimeError as error:
            raise WorkerLostError(LOST) from error
        calls = [method(*own) for method, own in zip(methods, arguments, strict=True)]
        return [_wait(runner, actors, pending) for pending in calls]

    replies = call("start", jobs)
    while replies[0].sums is not None:
        report(replies[0].progress)
        totals = functools.reduce(np.add, [reply.sums for reply in replies])
        replies = call("resume", [(totals,)] * len(actors))
    report(replies[0].progress)
    return replies[0].result


def _wait(runner: ClusterRunner, actors: list[Any], pending: Any) -> Reply:
    """A call to an actor whose worker has died may never return."""
    while True:
        try:
            reply: Reply = pending.result(POLL_SECONDS)
            return reply
        except TimeoutError:
            if not {actor._address for actor in actors} <= set(runner.client.nthreads()):
                raise WorkerLostError(LOST) from None
        except OSError as error:
            raise WorkerLostError(LOST) from error
