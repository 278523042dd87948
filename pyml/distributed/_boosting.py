"""Boosting: the binned rows stay on the workers, which pool their histograms level by level."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import check_integer, check_same_columns
from pyml._optional import require
from pyml._progress import progress
from pyml.distributed._actors import run_pooled, start_shards
from pyml.distributed._blocks import Blocks
from pyml.distributed._dataset import Dataset, overlaps
from pyml.distributed._rows import Gathered
from pyml.distributed._runner import ClusterRunner, WorkerLostError
from pyml.distributed._tables import Sample
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.gradients import Kind
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.losses import RowLosses
from pyml.tree._boost.pooling import Pooled, alone
from pyml.tree._boost.rounds import Boosted, boost
from pyml.tree._booster import MAX_BINS, Booster, BoostPlan, unpack_eval_set
from pyml.tree._estimator import Part

# Derivatives are summed in float32 over runs of this many rows. Shards of whole runs keep those
# sums, and with them the trees, the same however many shards there are.
RUN_ROWS = 256
SHARD_BYTES = 2**28  # below this, a shard saves less time than its exchanges take
MAX_ROWS = 2**28  # beyond this, a row's share of the 32-bit sums has too few digits


def fit_booster(
    model: Booster,
    data: Dataset,
    eval_set: Data = None,
    sample_size: int | None = None,
    n_shards: int | None = None,
) -> None:
    runner, source = data.blocks.runner, Gathered.of(data)
    if source.n_rows > MAX_ROWS:
        raise ValueError(f"Boosting on blocks takes up to 2**28 rows, not {source.n_rows:,}.")
    targets, weights, fitted = model._read_targets(source.y, source.n_rows, source.weights)
    sources, whole, validation = [source], Part.of(targets, weights), None
    if eval_set is not None:
        held = Dataset.of(runner, *_as_collections(*unpack_eval_set(eval_set)))
        check_same_columns(
            type(model).__name__, held.n_columns, held.names, data.n_columns, data.names
        )
        sources.append(other := Gathered.of(held))
        validation = model._validation_part(other.y, other.n_rows, other.weights, fitted)
    with model._computing(data.names) as threads:
        sample = Sample.of(source, whole, model.categorical_features, data.n_columns, sample_size)
        plan = model._plan(sample.data, whole, validation, fitted)
        bins = sample.learn_bins(plan.parts[0], plan.max_bins, MAX_BINS, threads)
        binned = [sample.binned(source, bins, np.uint8) for source in sources]
        sizes = [source.sizes for source in sources]
        with progress(plan.settings.verbose, "boosting", plan.settings.n_rounds) as report:
            if isinstance(runner, ClusterRunner):
                count = _count_shards(runner, plan, bins, n_shards)
                boosted = _on_workers(
                    runner, binned, sizes, plan, bins, count, model.n_jobs, report
                )
            else:
                at_hand = [blocks.collect() for blocks in binned]
                [(job, inputs)] = _jobs(at_hand, sizes, plan, bins, [threads])
                boosted = alone(job(inputs, report))
    model._set_boosted(sample.data, bins, plan.loss, boosted, fitted)


class _Piece(NamedTuple):
    """A shard's rows of one part: the `rows`, or all, among the `slices` of its next blocks."""

    slices: list[slice]
    rows: Indices | None
    targets: Floats
    weights: Floats | None


@dataclass(frozen=True)
class _Job:
    """One shard's work. The plan has been relieved of its rows."""

    pieces: list[_Piece]
    plan: BoostPlan
    bins: Bins
    threads: int

    def __call__(self, blocks: list[Matrix], report: Callable[[int], None]) -> Pooled[Boosted]:
        plan, remaining = self.plan, iter(blocks)
        columns: list[Matrix] = []
        for piece in self.pieces:
            own = [next(remaining)[:, rows] for rows in piece.slices]
            columns += own if piece.rows is None else [np.hstack(own).take(piece.rows, axis=1)]
        table = BinnedTable.of_bins(
            self.bins, np.ascontiguousarray(np.hstack(columns)), self.threads
        )
        losses = [
            RowLosses(plan.loss, piece.targets, piece.weights, weighing, self.threads)
            for piece, weighing in zip(self.pieces, plan.weighings, strict=True)
        ]
        rng = copy.deepcopy(plan.rng)  # workers in one process would otherwise share it
        return boost(table, losses, plan.settings, rng, self.threads, report)


def _jobs(
    blocks: list[list[Data]],
    sizes: list[list[int]],
    plan: BoostPlan,
    bins: Bins,
    threads: list[int],
) -> list[tuple[_Job, list[Data]]]:
    """For each shard, its job and the blocks that it needs. Rows held out share X's blocks."""
    count = len(threads)
    pieces: list[list[_Piece]] = [[] for _ in threads]
    inputs: list[list[Data]] = [[] for _ in threads]
    for index, part in enumerate(plan.parts):
        source, n_rows = min(index, len(blocks) - 1), len(part.targets)
        run = RUN_ROWS if part is plan.parts[0] else 1
        bounds = [shard * (n_rows // run) // count * run for shard in range(count)] + [n_rows]
        for shard, (start, stop) in enumerate(pairwise(bounds)):
            rows = None if part.rows is None else part.rows[start:stop]
            first, last = (start, stop - 1) if rows is None else (int(rows[0]), int(rows[-1]))
            touched = overlaps(sizes[source], first, last + 1)
            inputs[shard] += [blocks[source][block] for block, _ in touched]
            pieces[shard].append(
                _Piece(
                    [own for _, own in touched],
                    None if rows is None else rows - first,
                    part.targets[start:stop],
                    None if part.weights is None else part.weights[start:stop],
                )
            )
    bare = plan._replace(parts=[])
    return [(_Job(pieces[i], bare, bins, threads[i]), inputs[i]) for i in range(count)]


def _count_shards(runner: ClusterRunner, plan: BoostPlan, bins: Bins, wanted: int | None) -> int:
    n_rows, limits = len(plan.parts[0].targets), runner.memory_limits()
    if plan.loss.kind == Kind.QUANTILE:
        if wanted not in (None, 1):
            raise ValueError("loss='quantile' needs each leaf's rows together, and so n_shards=1.")
        return 1
    if wanted is None:
        n_bytes = n_rows * (2 * len(bins.columns) + 24 + 16 * len(plan.loss.base))
        wanted = max(1, int(n_bytes / min([SHARD_BYTES, *(limit / 8 for limit in limits)])))
    most = min(len(limits), n_rows // RUN_ROWS, len(plan.parts[-1].targets))
    return max(1, min(check_integer("n_shards", wanted), most))


def _on_workers(
    runner: ClusterRunner,
    binned: list[Blocks[Matrix]],
    sizes: list[list[int]],
    plan: BoostPlan,
    bins: Bins,
    count: int,
    n_jobs: int | None,
    report: Callable[[int], None],
) -> Boosted:
    widest = sorted(runner.client.nthreads().items(), key=lambda worker: -worker[1])[:count]
    if not widest:
        raise WorkerLostError("The cluster has lost all its workers")
    threads = [min(own, n_jobs) if n_jobs and n_jobs > 0 else own for _, own in widest]
    futures = [runner.submit(*blocks.named()) for blocks in binned]
    jobs, inputs = zip(*_jobs(futures, sizes, plan, bins, threads), strict=True)
    shards = start_shards(runner, [address for address, _ in widest], list(inputs))
    del futures, inputs  # so that each worker is left with its shard alone
    boosted: Boosted = run_pooled(runner, shards, jobs, report)
    return boosted


def _as_collections(X: Data, y: Data, weights: Data) -> tuple[Data, Data, Data]:
    """Validation rows are often few enough to be given in memory."""
    if is_dask_collection(X):
        return X, y, weights
    if hasattr(X, "iloc"):
        return require("dask.dataframe", "eval_set").from_pandas(X, 1, sort=False), y, weights
    return da.from_array(np.asarray(X), chunks=-1), y, weights
