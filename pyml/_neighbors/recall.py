"""Sets an index to just reach a recall on a sample of its rows, and measures what it reached."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices, Singles
from pyml._core.parallel import map_in_threads
from pyml._distances import Centres, Points
from pyml._neighbors.index import NeighborIndex, stop_discounts
from pyml._neighbors.queries import Neighbours, Queries

TUNING_ROWS, AUDITED_ROWS = 384, 1000  # their recall is within half a point of that of all rows
AUDITED_NEIGHBOURHOODS, NEIGHBOURHOOD = 16, 30
FEWEST_STOPS = 512  # passing these costs less than the few cells that a row visits
CHEAP_TERMS = 50_000  # for each query: a tenth of the cost of the quickest search
ROUGH_RECALL, ROUGH_SHARE, FEWEST_REFINED = 0.82, 0.03, 10
REFINING_COST = 30  # as a number of scanned rows, per k squared
PAIRS_AT_ONCE = 2**16  # their arrays stay in the cache
ROUNDING = 1 + 1e-5


class Trial(NamedTuple):
    """Sampled rows with their true k-th distances, and the index as tuned on them.

    `rough` probes fewer cells, and is given only if refining its result would repay that.
    """

    rows: Indices
    radii: Singles
    tuned: NeighborIndex
    rough: NeighborIndex | None
    rows_met: float  # by one query, on average

    def recall(self, neighbours: Neighbours) -> float:
        return float(np.mean(neighbours.distances[self.rows] <= self.radii * ROUNDING))


class Audit(NamedTuple):
    """The share of the true neighbours found: in all, and around the worst rows of a sample."""

    recall: float
    worst_recall: float


def tune(index: NeighborIndex, k: int, recall: float, threads: int) -> Trial | None:
    """Find the settings that just give this recall; None if the index's projection cannot."""
    rows = draw(len(index), TUNING_ROWS)
    queries = index.own_rows().take(rows)
    if index.projection is None:
        true = listed = index.scan_all(queries, k, threads)
    else:
        recall = (1 + recall) / 2  # the cells and the projection each lose some
        if not (fitted := _tune_projection(index, queries, k, recall, threads)):
            return None
        index, listed, true = fitted
    radii = listed.distances[:, -1].astype(np.float64) * index.searcher.unit
    stops, to_visit = _tours(index, queries, radii, threads)
    if recall == 1:
        n_met = _rows_met(index, to_visit <= stop_discounts(stops))
        return Trial(rows, true.distances[:, -1:], index, None, n_met)
    their_cells = index.cells[true.rows]
    last_stop = np.quantile(np.take_along_axis(stops, their_cells, axis=1), (2 + recall) / 3)
    n_stops = max(FEWEST_STOPS, 2 * int(last_stop))
    to_visit[stops >= n_stops] = np.inf
    to_visit[index.are_strays(listed)] = 0
    needed = np.take_along_axis(to_visit, their_cells, axis=1)
    rough, fine = np.quantile(needed, [ROUGH_RECALL, recall], method="higher").clip(0).tolist()
    # Easy data get some visits to spare, which serve any harder group that the sample missed.
    spare = min(1, CHEAP_TERMS / index.projected.size)
    fine = max(fine, float(np.quantile(to_visit, spare, method="lower")))
    few, many = (_rows_met(index, to_visit <= factor) for factor in (rough, fine))
    # Where even a rough search meets much of the data, neighbours share few neighbours.
    pays = many - few > REFINING_COST * k**2 and few < ROUGH_SHARE * len(index)
    can_refine = index.projection is None and index.metric != "manhattan" and k >= FEWEST_REFINED
    tuned = index.tuned(probe_factor=fine, n_stops=n_stops)
    rough_index = tuned.tuned(probe_factor=rough) if pays and can_refine else None
    return Trial(rows, true.distances[:, -1:], tuned, rough_index, many)


def _tune_projection(
    index: NeighborIndex, queries: Queries, k: int, recall: float, threads: int
) -> tuple[NeighborIndex, Neighbours, Neighbours] | None:
    """The index with lists that are just long enough, the queries' lists, and their neighbours.

    Those are the best of very many candidates. If they lie far down the list, it is too short.
    """
    assert index.projection is not None
    listed = index.scan_all(queries, min(400 + 16 * k, len(index) - 1), threads)
    best, projected, whole = index.rescore(queries, listed, k, threads)
    ranks = np.argpartition(whole, k - 1, axis=1)[:, :k]
    n_listed = max(2 * k, int(np.quantile(ranks, recall)) + 1)
    if n_listed > min(100 + 4 * k, len(index) - 1):
        return None
    with np.errstate(divide="ignore", over="ignore"):
        excess = best.distances[:, -1].astype(np.float64) ** 2 / projected[:, n_listed - 1]
    usual = max(1.0, float(np.median(excess)))
    projection = replace(index.projection, oversampling=n_listed / k, usual_excess=usual)
    return index.tuned(projection=projection), listed.first(n_listed), best


def _rows_met(index: NeighborIndex, is_visited: NDArray[np.bool_]) -> float:
    return float(np.count_nonzero(is_visited, axis=0) @ np.diff(index.starts) / len(is_visited))


def _tours(
    index: NeighborIndex, queries: Queries, radii: Floats, threads: int
) -> tuple[Codes, Singles]:
    """For each query and cell, the stop of the tour, and the probe factor that a visit takes."""
    centres, all_stops = Centres(index.centres, False), np.arange(len(index.centres))
    stops = np.empty((len(radii), len(all_stops)), np.int32)
    to_visit, discounts = np.empty(stops.shape, np.float32), stop_discounts(all_stops)

    def fill(part: Indices) -> None:
        homes = queries.homes[part]
        apart = np.sqrt(centres.distances(Points(index.centres[homes]), None, 1))
        stops[part[:, None], np.argsort(apart, axis=1)] = all_stops
        to_centres = centres.distances(queries.projected.take(part), None, 1)
        excess = to_centres - np.take_along_axis(to_centres, homes[:, None], axis=1)
        with np.errstate(over="ignore"):
            # the distance to the plane between two centres = excess / (2 apart)
            reaches = excess / np.maximum(2 * apart * radii[part, None], 1e-300)
            to_visit[part] = reaches * discounts[stops[part]]

    n_parts = min(stops.size // PAIRS_AT_ONCE + 1, len(radii))
    map_in_threads(fill, np.array_split(np.arange(len(radii)), n_parts), threads)
    return stops, to_visit


def audit(index: NeighborIndex, found: Neighbours, threads: int) -> Audit:
    """Compare with an exact search, on other rows than those that the index was tuned on.

    A mean cannot see a small group. So the row farthest from each of many centres is checked too,
    and then all the true neighbours of the rows that did worst.
    """
    own, k = index.own_rows(), found.rows.shape[1]

    def check(rows: Indices) -> tuple[Floats, Indices]:
        true = index.search_exactly(own.take(rows), k, threads)
        is_found = found.distances[rows] <= true.distances[:, -1:].astype(np.float64) * ROUNDING
        return is_found.mean(axis=1), true.rows.astype(np.intp)

    uniform = draw(len(index), AUDITED_ROWS, seed=1)
    by_distance = np.lexsort((index.from_centres(threads), own.homes))
    outermost = by_distance[np.unique(index.starts[1:]) - 1]
    recalls, true = check(np.append(uniform, outermost[draw(len(outermost), AUDITED_ROWS)]))
    around_worst = true[np.argsort(recalls, kind="stable")[:AUDITED_NEIGHBOURHOODS], :NEIGHBOURHOOD]
    nearby = check(around_worst.ravel())[0].reshape(around_worst.shape).mean(axis=1)
    recall = float(recalls[: len(uniform)].mean())
    return Audit(recall, min(recall, float(nearby.min())))


def draw(n_rows: int, count: int, seed: int = 0) -> Indices:
    """Up to `count` different rows, in no order."""
    rng = np.random.default_rng(seed)
    return rng.choice(n_rows, min(count, n_rows), replace=False).astype(np.intp)
