"""Teams that shrink on a busy machine."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import pyml
from pyml._core.parallel import map_in_threads, on_each_thread, openmp_version
from pyml._core.teams import SimulatedTeam, next_team_size
from pyml._core.threads import own_threads, thread_count

WINDOW = 0.01
UNKNOWN = 1


def simulate(threads, seconds, rivals, spare=None, n_regions=100):
    """Team sizes on `threads` cores, shared evenly with `rivals(time)` other threads."""
    team, size, sizes = SimulatedTeam(threads), threads, []
    team.end_window(1000, 0, 1, 0)
    for now in np.arange(1, round(seconds / WINDOW) + 1) * WINDOW:
        ready = size + rivals(now)
        waited = size * WINDOW * max(0, 1 - threads / ready)
        size = team.end_window(1000 + now, waited, spare or threads - ready, n_regions)
        sizes.append(size)
    return np.array(sizes)


@pytest.mark.parametrize("spare", [None, UNKNOWN])
@pytest.mark.parametrize("threads", [2, 16])
def test_a_quiet_machine_keeps_the_whole_team(threads, spare):
    assert (simulate(threads, 1, lambda now: 0, spare) == threads).all()


@pytest.mark.parametrize("spare", [None, UNKNOWN])
@pytest.mark.parametrize(("threads", "rivals", "fair"), [(2, 1, 1), (2, 4, 1), (16, 4, 12)])
def test_a_team_gives_up_the_cores_that_others_take(threads, rivals, fair, spare):
    sizes = simulate(threads, 20, lambda now: rivals, spare)
    assert np.mean(sizes == fair) > 0.97
    assert sizes.min() == fair


@pytest.mark.parametrize(("spare", "delay"), [(None, 0.03), (UNKNOWN, 1.03)])
def test_the_team_returns_when_the_crowd_has_gone(spare, delay):
    sizes = simulate(2, 8, lambda now: 2 * (now < 5.5), spare)
    assert (sizes[round((5.5 + delay) / WINDOW) :] == 2).all()


def test_a_brief_disturbance_costs_a_few_windows():
    sizes = simulate(2, 1, lambda now: int(0.495 < now < 0.505))
    assert 0 < np.sum(sizes == 1) <= 2


def test_long_regions_keep_their_share_of_a_busy_machine():
    team = SimulatedTeam(8)
    assert {team.end_window(now, 4, -8, 3) for now in range(1000, 1010)} == {8}


@pytest.mark.parametrize(("spare", "size"), [(-1, 1), (0, 2)])
def test_a_long_region_ends_a_limit_unless_the_machine_is_overfull(spare, size):
    team = SimulatedTeam(2)
    team.end_window(1000, 0, 1, 0)
    assert team.end_window(1000.01, 0.01, -2, 100) == 1
    assert team.end_window(1000.5, 0.1, spare, 1) == size


@contextmanager
def busy_machine():
    code = "import time; print(flush=True); end = time.time() + 30\nwhile time.time() < end: pass"
    with ExitStack() as stack:
        for _ in range(2 * os.cpu_count()):
            rival = subprocess.Popen([sys.executable, "-Sc", code], stdout=subprocess.PIPE)
            stack.enter_context(rival)
            stack.callback(rival.kill)
            rival.stdout.readline()
        yield


def smallest_team(n_jobs, seconds):
    end = time.monotonic() + seconds
    with own_threads(n_jobs) as threads:
        while (size := next_team_size(threads)) == threads and time.monotonic() < end:
            on_each_thread(lambda _: None, size)
    return size


@pytest.mark.skipif(
    sys.platform != "linux" or not openmp_version() or not 1 < thread_count(None) <= 16,
    reason="needs Linux's count of waits, and a few cores to crowd",
)
def test_on_a_machine_that_is_really_busy():
    X, y = pyml.datasets.load_concrete(return_X_y=True)
    X, y = np.tile(X, (10, 1)), np.tile(y, 10)
    booster = pyml.RereXGboostRegressor(n_estimators=20, learning_rate=0.1)
    alone = booster.set_params(n_jobs=1).fit(X, y).predict(X)
    with busy_machine():
        threads = thread_count(None)
        assert smallest_team(None, 20) < threads
        assert map_in_threads(abs, range(-9, 0), threads) == list(range(9, 0, -1))
        np.testing.assert_array_equal(booster.set_params(n_jobs=None).fit(X, y).predict(X), alone)
        assert smallest_team(threads, 0.1) == threads
