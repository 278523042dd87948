"""Runs the rounds where the rows are. A shard is one worker's rows, which it holds binned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyml._core.arrays import Matrix
from pyml._data import check_integer
from pyml._loss import Loss
from pyml._source import Blocks, Report, Source, Worker, overlaps
from pyml._source.lockstep import Pooled, alone
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.objective import Labelled
from pyml.tree._boost.rounds import Boosted, BoostingRound, Rounds, Shard, Watch
from pyml.tree._boost.task import Part, Plan

# Derivatives are summed in float32 over runs of this many rows. Shards of whole runs keep those
# sums, and with them the trees, the same however many shards there are.
RUN_ROWS = 256
SHARD_BYTES = 2**28  # below this, a shard saves less time than its exchanges take
MAX_LEVELS = 2**16 - 1  # in one feature, whose bins have 16 bits; a wider column gets several
MAX_ROWS = 2**28  # beyond this, a row's share of the 32-bit sums has too few digits


def run(
    source: Source,
    plan: Plan,
    callback: Watch | None,
    n_shards: int | None,
    threads: int,
    report: Report,
) -> tuple[Bins, Boosted]:
    """Bin the rows, and boost."""
    train = plan.parts[0]
    bins = train.data.learn_bins(train.subset, plan.max_bins, MAX_LEVELS, threads)
    if source.whole is None:
        return bins, _run_on_workers(source, plan, bins, callback, n_shards, report)
    table = BinnedTable(
        bins, [(part.data.sample, part.subset.rows) for part in plan.parts], threads
    )
    parts = [part.labelled for part in plan.parts]
    rounds = Rounds(table, parts, plan.objective, plan.settings, threads, plan.metric)
    return bins, alone(rounds.run(_watch(plan, callback, report)))


def _watch(plan: Plan, callback: Watch | None, report: Report) -> Watch:
    def watch(done: BoostingRound) -> object:
        report(done.n_rounds - plan.settings.first_round)
        return callback is not None and callback(done)

    return watch


def _run_on_workers(
    source: Source,
    plan: Plan,
    bins: Bins,
    callback: Watch | None,
    n_shards: int | None,
    report: Report,
) -> Boosted:
    parts, labelled = plan.parts, [part.labelled for part in plan.parts]
    if labelled[0].n_rows > MAX_ROWS:
        raise ValueError(f"Boosting on blocks takes up to 2**28 rows, not {labelled[0].n_rows:,}.")
    count = _count_shards(source.workers(), labelled, bins, plan.objective.loss, n_shards)
    whole = Shard.of_all(labelled)
    whole = whole if plan.metric else whole._replace(validation=None)
    dtype = np.uint8 if bins.counts.max() <= 256 else np.uint16
    binned = [part.data.binned(bins, part.subset, dtype, 1) for part in parts]
    bounds = [
        [i * (n_rows // step) // count * step for i in range(count)] + [n_rows]
        for n_rows, step in zip(whole.n_rows_in_all, (RUN_ROWS, 1), strict=False)
    ]
    jobs, inputs = [], []
    for i in range(count):
        needed: list[tuple[Blocks[Any], int]] = []
        slices, own = [], []
        for part, blocks, starts in zip(parts, binned, bounds, strict=True):
            own.append(part.labelled.cut(slice(starts[i], starts[i + 1])))
            for block, rows in overlaps(_block_sizes(part), starts[i], starts[i + 1]):
                needed.append((blocks, block))
                slices.append(rows)
        shard = whole._replace(first_rows=[starts[i] for starts in bounds])
        jobs.append(
            _Job(replace(plan, parts=[]), bins, None if i else callback, slices, own, shard)
        )
        inputs.append(needed)
    return source.in_lockstep(jobs, inputs, report)


@dataclass(frozen=True)
class _Job:
    """One shard's work. Its rows are the `slices` of the blocks that it is given."""

    plan: Plan
    bins: Bins
    callback: Watch | None
    slices: list[slice]
    parts: list[Labelled]
    shard: Shard

    def __call__(self, blocks: list[Matrix], threads: int, report: Report) -> Pooled[Boosted]:
        own = np.hstack([block[:, rows] for block, rows in zip(blocks, self.slices, strict=True)])
        table = BinnedTable.of_bins(self.bins, np.ascontiguousarray(own), threads)
        plan = self.plan
        rounds = Rounds(
            table, self.parts, plan.objective, plan.settings, threads, plan.metric, self.shard
        )
        return rounds.run(_watch(plan, self.callback, report))


def _block_sizes(part: Part) -> list[int]:
    sizes = part.data.block_sizes
    by_block = zip(part.subset.rows_by_block(sizes), sizes, strict=True)
    return [size if rows is None else len(rows) for rows, size in by_block]


def _count_shards(
    workers: Sequence[Worker], parts: list[Labelled], bins: Bins, loss: Loss, wanted: int | None
) -> int:
    n_rows = parts[0].n_rows
    if wanted is None:
        # A row has its bins twice, its cell and place in the partition, and scores and derivatives.
        n_bytes = n_rows * (2 * len(bins.columns) + 24 + 16 * loss.n_outputs)
        room = min([SHARD_BYTES, *(worker.memory / 8 for worker in workers)])
        wanted = max(1, int(n_bytes / room))
    most = min(len(workers), n_rows // RUN_ROWS, parts[-1].n_rows)
    return max(1, min(check_integer("n_shards", wanted), most))
