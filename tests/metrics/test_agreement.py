from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

from pyml import ClusteringMetrics, metrics

NAMES = [
    "adjusted_rand_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
]


def all_scores(first, second, module=metrics):
    return [getattr(module, name)(first, second) for name in NAMES]


@pytest.mark.parametrize("counts", [(2, 3), (40, 7), (300, 200), (1, 5)])
def test_against_a_peer(rng, counts):
    first = rng.geometric(1 / counts[0], 600)
    second = np.where(rng.random(600) < 0.4, first, rng.integers(counts[1], size=600))
    assert all_scores(first, second) == pytest.approx(all_scores(first, second, peer), abs=1e-10)
    for name in NAMES[2:]:
        for method in "min", "geometric", "max":
            found, expected = (
                getattr(module, name)(first, second, average_method=method)
                for module in (metrics, peer)
            )
            assert found == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("score", [metrics.adjusted_rand_score, metrics.adjusted_mutual_info_score])
def test_the_mean_over_all_shuffles_is_zero(score):
    shuffles = set(permutations([0, 0, 0, 0, 1, 1, 2]))
    assert np.mean([score([0, 0, 0, 0, 0, 1, 1], s) for s in shuffles]) == pytest.approx(
        0, abs=1e-14
    )


def test_partitions_without_information():
    alone, together = np.arange(6), np.zeros(6)
    assert all_scores(alone, alone[::-1]) == pytest.approx([1, np.log(6), 1, 1])
    assert all_scores(together, together) == all_scores([3], ["x"]) == [1, 0, 1, 1]
    assert all_scores(alone, together) == [0, 0, 0, 0]
    assert metrics.adjusted_mutual_info_score(alone, alone // 2, average_method="min") == 0


def test_many_rows_and_many_groups():
    n = 400_000  # so that products of counts of pairs overflow 64 bits
    rows = np.arange(n)
    assert metrics.adjusted_rand_score(rows % 2, rows // 2 % 2) == pytest.approx(
        -1 / (n - 2), 1e-14
    )
    # The fours hold 1.5 n couples, and a shuffle makes each a pair with chance 1 / (n - 1).
    chance = 1.5 * n / (n - 1) * 2 * np.log(2) / n
    expected = (np.log(2) - chance) / (1.5 * np.log(2) - chance)
    assert metrics.adjusted_mutual_info_score(rows // 2, rows // 4) == pytest.approx(
        expected, 1e-10
    )


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "", "A"],
        [1, "1", (1, 2)],
        [2**64, 2**64 + 1, -1],
        np.array([2**62, 2**62 + 1, -1]),
        np.array([0.25, -0.0, np.inf], np.float32),
        np.array([-1, 0, 1], np.int8),
        np.array(["2020", "2021", "2022"], "M8[D]"),
        pd.Categorical(["x", "y", "z"]),
        pd.cut([1, 2, 3], 3),
    ],
    ids=str,
)
def test_any_type_of_label(labels):
    codes, other = [0, 0, 1, 1, 2, 2, 0], [0, 0, 0, 1, 1, 2, 2]
    spelled = [labels[code] for code in codes] if isinstance(labels, list) else labels[codes]
    assert all_scores(spelled, other) == pytest.approx(all_scores(codes, other))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, None, 1], "no label in row 1"),
        (np.array([0, 1, np.nan]), "no label in row 2"),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), "no label in row 1"),
        ([0, 1], "has 2 rows"),
        ([[0], [1], [2]], "Unknown label type"),
        (np.eye(3), "1d array"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.adjusted_rand_score([0, 0, 1], labels)


@pytest.mark.parametrize("n_groups", [3, 20])
def test_weights(rng, n_groups):
    first, second, counts = *rng.integers(n_groups, size=(2, 50)), rng.integers(0, 4, 50)
    weighted = {"sample_weight": counts * 1e-9}
    for score in metrics.mutual_info_score, metrics.normalized_mutual_info_score:
        repeated = score(first.repeat(counts), second.repeat(counts))
        assert score(first, second, **weighted) == pytest.approx(repeated)
    pairs = np.triu(np.outer(counts, counts), 1)
    a, b = (labels == labels[:, None] for labels in (first, second))
    both, in_a, in_b = (np.average(same, weights=pairs) for same in (a & b, a, b))
    expected = (both - in_a * in_b) / ((in_a + in_b) / 2 - in_a * in_b)
    assert metrics.adjusted_rand_score(first, second, **weighted) == pytest.approx(expected)


def test_the_report(rng):
    X, (truth, labels) = rng.normal(size=(30, 2)), rng.integers(3, size=(2, 30))
    assert "rand" not in str(ClusteringMetrics.compute(X, labels))
    report = ClusteringMetrics.compute(X, labels, labels_true=truth, sample_weight=np.full(30, 7))
    for name in NAMES[0], *NAMES[2:]:
        assert getattr(report, name) == getattr(metrics, name)(truth, labels)
        assert name.replace("_", " ") in str(report)
    uneven = ClusteringMetrics.compute(X, labels, labels_true=truth, sample_weight=rng.random(30))
    assert uneven.adjusted_mutual_info_score is None
