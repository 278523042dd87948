"""Rows in memory and on Dask answer a fit's questions alike."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import pyml
from pyml._base import Estimator
from pyml._source import ColumnSummary, add, in_memory, on_one_thread, overlaps
from tests.distributed.support import N_ROWS, awkward_weights, blocked, regression

X, Y = regression()
WEIGHTS = awkward_weights()


class Probe(pyml.RereRidge):
    def _fit(self, source):
        self.source = source


@pytest.fixture(params=["memory", "threads", "cluster"])
def source(request):
    if request.param == "memory":
        return in_memory(X, Y, WEIGHTS, None)
    if request.param == "cluster":
        request.getfixturevalue("cluster")
    return pyml.distributed.fit(Probe(), blocked(X), Y, WEIGHTS).source


def test_statistics_merge(source):
    summary = source.numeric().blocks.map(ColumnSummary.of, True).reduce(ColumnSummary.merge)
    mean = np.average(X, axis=0, weights=WEIGHTS)
    np.testing.assert_allclose(summary.mean, mean)
    np.testing.assert_allclose(summary.variance, np.average((X - mean) ** 2, 0, WEIGHTS))
    np.testing.assert_allclose(summary.extent, np.ptp(X[WEIGHTS > 0], axis=0))
    assert summary.n_counted == np.count_nonzero(WEIGHTS)
    assert source.blocks.map(lambda block: (len(block.y), 2.0)).reduce(add)[0] == N_ROWS


def test_vectors_and_chosen_rows(source):
    gathered, rows = source.gather(), np.array([0, 699, 700, 1199])
    assert np.array_equal(gathered.y, Y)
    assert np.array_equal(gathered.weights, WEIGHTS)
    assert np.array_equal(gathered.take(rows), X[rows])
    numbers = gathered.blocks.map(
        lambda b, start: start + np.arange(len(b.X)), each=gathered.starts
    )
    assert np.array_equal(numbers.concatenate(), np.arange(N_ROWS))


def test_rows_beside_may_be_in_memory(source):
    other = source.beside(pd.DataFrame(X[:9], columns=list("abcde")), Y[:9], None)
    assert (other.n_columns, other.names) == (5, list("abcde"))
    assert np.array_equal(other.gather().take(np.array([2, 4])), X[[2, 4]])


def test_each_spread_item_sees_all_rows(source):
    sums = source.spread(
        source.blocks.map(lambda block: block.X),
        lambda parts, factor: factor * np.vstack(parts),
        2,
        lambda table, columns, threads, report: [table[:, j].sum() for j in columns],
        range(5),
        lambda done: None,
    )
    np.testing.assert_allclose(sums, 2 * X.sum(axis=0))


def test_jobs_in_lockstep_share_their_sums(source):
    def variance(parts, threads, report):
        values = np.concatenate(parts)
        count, total = yield np.array([len(values), values.sum()])
        return (yield np.sum((values - total / count) ** 2, keepdims=True))[0] / count

    gathered, n_workers = source.gather(), len(source.workers())
    targets = gathered.blocks.map(lambda block: block.y)
    needed = [(targets, index) for index, _ in overlaps(gathered.sizes, 0, N_ROWS)]
    inputs = [needed[worker::n_workers] for worker in range(n_workers)]
    found = source.in_lockstep([variance] * n_workers, inputs, lambda done: None)
    assert found == pytest.approx(Y.var())


def test_the_members_of_an_ensemble_get_one_thread_too():
    members = {"linear": pyml.RereLogisticRegression(n_jobs=2)}
    model = pyml.EnsembleClassifier("voting", estimators=members).fit(X, Y > 0)
    pickled = []

    class Recorder(pickle.Pickler):
        def persistent_id(self, value):
            pickled.append(value)

    Recorder(io.BytesIO()).dump(on_one_thread(model))
    assert {part.n_jobs for part in pickled if isinstance(part, Estimator)} == {1}
    assert (model.n_jobs, members["linear"].n_jobs) == (None, 2)
