"""Every estimator repeats exactly, survives a fork, and stops on Ctrl-C."""

import copy
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import pyml
from pyml._core.threads import blas_libraries
from tests.contract.members import respond

LARGE = (20_000, 20)  # enough rows for several chunks


@pytest.mark.kernel
def test_same_bits_at_any_thread_count(member):
    X, y = member.data(*LARGE)
    expected = member.output(X, y, n_jobs=1)
    for n_jobs in (2, 3, 8):
        assert_array_equal(member.output(X, y, n_jobs=n_jobs), expected)


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
def test_a_row_does_not_depend_on_its_batch(member):
    X, y = member.data(700, 13)
    model = member.new().fit(X, y)
    whole = respond(model, X)
    for rows in slice(0, 1), slice(699, 700), slice(3, 10), slice(50, 183):
        assert_array_equal(respond(model, X[rows]), whole[rows])


def test_python_threads_share_a_model(member):
    X, y = member.data(*LARGE)
    model = member.new().fit(X, y)
    expected = respond(model, X)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda _: respond(model, X), range(4)):
            assert_array_equal(result, expected)


def test_a_prediction_reads_one_model_while_another_replaces_it(member):
    """The other fit's state is put in place before each line of the prediction in turn."""
    X, y = member.data(90)
    X = pd.DataFrame(X, columns=list("abcde"))
    if member.takes_nan:
        X["e"] = np.take(["x", "y", "z"], np.arange(90) % 3)
    other_y = np.take(["u", "v"], y > 0) if is_classifier(member.prototype) else -y
    old, new = member.new().fit(X, y), member.new().fit(X[30:].iloc[:, :0:-1], other_y[30:])
    for method in "predict", "predict_proba", "decision_function", "transform", "explain":
        if hasattr(old, method):
            answers = [dense(getattr(model, method)(X[:9])) for model in (old, new)]
            for answer in answers_under_replacement(old, new, method, X[:9]):
                assert any(np.array_equal(dense(answer), expected) for expected in answers)


def dense(output):
    return output.toarray() if hasattr(output, "toarray") else output


def answers_under_replacement(old, new, method, X):
    model = copy.copy(old)

    def trace(frame, event, argument):
        nonlocal lines_left
        if frame.f_locals.get("self") is not model:
            return None
        if (lines_left := lines_left - 1) == 0:
            vars(model).update(vars(new))
        return trace

    for n_lines in itertools.count(1):
        vars(model).update(vars(old))
        lines_left, previous = n_lines, sys.gettrace()
        sys.settrace(trace)
        try:
            answer = getattr(model, method)(X)
        finally:
            sys.settrace(previous)
        yield answer
        if lines_left > 0:
            return


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_in_a_forked_child(member):
    X, y = member.data(*LARGE)
    expected = member.output(X, y, n_jobs=2)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(not np.array_equal(member.output(X, y, n_jobs=2), expected))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@contextmanager
def ctrl_c_after(seconds):
    """An alarm rings even while the GIL is held. Windows has none, so there a thread signals."""
    if sys.platform == "win32":
        number, timer = (
            signal.SIGINT,
            threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]),
        )
        start, cancel = timer.start, timer.cancel
    else:
        number, set_alarm = signal.SIGALRM, partial(signal.setitimer, signal.ITIMER_REAL)
        start, cancel = partial(set_alarm, seconds), partial(set_alarm, 0)
    previous = signal.signal(number, signal.default_int_handler)
    start()
    try:
        yield
    finally:
        cancel()
        signal.signal(number, previous)


def interrupt(call):
    """Raise KeyboardInterrupt from a signal handler in mid-call; return the CPU time taken."""
    started = time.thread_time()
    with ctrl_c_after(0.2), pytest.raises(KeyboardInterrupt):
        call()
    return time.thread_time() - started


def endless(n_rows, n_columns):
    """A huge matrix in little memory: its rows are overlapping windows on one vector."""
    values = np.random.default_rng(0).normal(size=n_rows + n_columns - 1)
    return np.lib.stride_tricks.sliding_window_view(values, n_columns)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (pyml.RereLinearRegression(), (1_000_000, 800)),
        (pyml.RereLinearRegression(solver="gd", tol=None, max_iter=10**9), (100, 5)),
        (pyml.RereLasso(), (100_000, 100_000)),
        (pyml.RereLogisticRegression(), (3_000_000, 1000)),
        (pyml.RereXGboost(10**6), (20_000, 20)),
        (pyml.RereRandomForest(10**4), (20_000, 20)),
        (pyml.KMeansPlusPlus(1000), (500_000, 100)),
        (pyml.GaussianMixtureModel(5, tol=0, max_iter=10**6), (5000, 20)),
        (pyml.RerePCA(), (1_000_000, 800)),
        (pyml.RereSVD(), (20_000, 20_000)),
        (pyml.RereTSNE(max_iter=10**6), (2000, 5)),
        (pyml.RereUMAP(), (100_000, 100)),
        (pyml.ZScoreScaler(), (1_000_000, 20_000)),
    ],
    ids=str,
)
def test_interrupt(model, shape):
    X = endless(*shape)
    y = X[:, 0] > 0
    blas_threads = [library.get_num_threads() for library in blas_libraries()]
    assert interrupt(lambda: model.fit(X, y)) < 1.2
    assert vars(model).keys() == vars(clone(model)).keys()
    assert [library.get_num_threads() for library in blas_libraries()] == blas_threads


def test_a_failed_fit_keeps_the_previous_model(member):
    X, y = member.data()
    model = member.new().fit(X, y)
    before = respond(model, X)
    if member.needs_rows:
        with pytest.raises(ValueError, match="NaN"):
            model.fit(np.full((9, 2), np.nan))
    else:
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(X[:, :2], y, sample_weight=-np.ones(len(X)))
    assert_array_equal(respond(model, X), before)
