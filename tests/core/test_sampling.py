"""Rows drawn in proportion to their importance."""

import numpy as np
import pytest

from pyml._sampling import sample_rows

pytestmark = pytest.mark.kernel


def test_the_draw_is_the_golden_ratio_rule():
    importance = np.random.default_rng(0).uniform(1, 2, 300_001)
    chances = importance * 5000 / importance.sum()
    expected = np.flatnonzero(np.arange(len(chances)) * 0x9E3779B9 % 2**32 < chances * 2**32)
    for threads in (1, 3):
        rows, boosts = sample_rows(importance, 5000, threads)
        np.testing.assert_array_equal(rows, expected)
        np.testing.assert_allclose(boosts, 1 / chances[expected])


def test_certain_rows_leave_their_excess_to_the_rest():
    importance = np.ones(100_000)
    importance[:50], importance[50:100] = 1e9, 0
    rows, boosts = sample_rows(importance, 1000)
    assert rows[:50].tolist() == list(range(50))
    assert rows[50] >= 100
    assert len(rows) == pytest.approx(1000, abs=5)
    assert boosts.sum() == pytest.approx(99_950, rel=0.01)


def test_asking_for_more_than_there_is_gives_every_row_that_counts():
    rows, boosts = sample_rows(np.array([3.0, 0, 1, 2]), 10)
    assert (rows.tolist(), boosts.tolist()) == ([0, 2, 3], [1, 1, 1])
