"""Each stage of boosting against a naive NumPy version."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyml.tree._boost.growth.histogram import histogram_of
from pyml.tree._boost.growth.split import best_split
from scipy import sparse, special

from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.edges import find_edges
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.gradients import Gradients, Kind
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.quantiles import group_quantiles

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]


def naive_bins(bins, X):
    pairs = zip(bins.columns, bins.edges, strict=True)
    return np.array(
        [np.where(np.isnan(X[:, j]), 0, 1 + np.searchsorted(e, X[:, j])) for j, e in pairs]
    )


def test_edges_follow_the_weight_and_keep_rare_tails(rng):
    assert_array_equal(find_edges(np.array([1.0, 1, 2, 4, np.nan]), None, 254), [1.5, 3])
    values = np.sort(np.concatenate([np.zeros(5000), rng.random(5000), [1000.0]]))
    edges = find_edges(values, None, 254)
    counts = np.bincount(np.searchsorted(edges, values))
    assert 250 <= len(edges) <= 254
    assert (counts[0], counts[-1]) == (5000, 1)
    assert counts[1:].max() < 30
    distinct, repeats = np.unique(values, return_counts=True)
    assert_array_equal(find_edges(distinct, repeats.astype(float), 254), edges)


@pytest.mark.parametrize("max_bins", [2, 17, 255, 5000])
@pytest.mark.parametrize("order", "CF")
def test_binner(max_bins, order, rng):
    X = np.asarray(rng.normal(size=(7001, 4)) * [1, 1e300, 1e-300, 1] + [0, 0, 0, 1e9], order=order)
    X[::7, 0], X[1, 0], X[2, 0] = np.nan, np.inf, -np.inf
    bins = Bins.learn(FeatureMatrix(X), None, None, {}, max_bins, 255, 2)
    out = np.empty((4, len(X)), np.uint8 if max_bins < 256 else np.uint16)
    BinMapper(bins, 4).fill(FeatureMatrix(X), None, out, 2)
    assert_array_equal(out, naive_bins(bins, X))
    with np.errstate(over="ignore"):  # float32 values right beside the float64 edges
        rounded = np.column_stack([np.resize(edges, len(X)) for edges in bins.edges]).astype("f4")
    BinMapper(bins, 4).fill(FeatureMatrix(rounded), None, out, 2)
    assert_array_equal(out, naive_bins(bins, rounded))


@pytest.mark.parametrize("n_columns", [*range(1, 9), 16, 37])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.usefixtures("sparse_bins")
def test_histogram(n_columns, form, rng):
    X = rng.normal(size=(600, n_columns)) * (rng.random((600, n_columns)) < 0.7)
    X[::9, 0] = np.nan
    table = FeatureMatrix(form(X))
    bins = Bins.learn(table, None, None, {}, 255, 255, 1)
    cells, rows = rng.integers(-(2**50), 2**50, 600), rng.permutation(600)[:250]
    expected = [np.zeros(count, np.int64) for count in bins.counts]
    for histogram, column in zip(expected, naive_bins(bins, X), strict=True):
        np.add.at(histogram, column[rows], cells[rows])
    assert_array_equal(
        histogram_of(BinnedTable(bins, [(table, None)], 1), rows, cells), np.concatenate(expected)
    )


def naive_gain(g, h, right, ridge, lasso=0, least=1, direction=0):
    def leaf(rows):
        pull = np.sign(g[rows].sum()) * max(abs(g[rows].sum()) - lasso, 0)
        return pull**2 / (h[rows].sum() + ridge), -pull / (h[rows].sum() + ridge)

    if (
        min(h[right].sum(), h[~right].sum()) < least
        or direction * (leaf(right)[1] - leaf(~right)[1]) < 0
    ):
        return 0
    return leaf(right)[0] + leaf(~right)[0] - leaf(right | ~right)[0]


@pytest.mark.parametrize(
    ("lasso", "least", "direction"), [(0, 1, 0), (0, 900, 0), (300, 1, 0), (0, 1, 1), (0, 1, -1)]
)
@pytest.mark.parametrize("n_bins", [3, 20, 256])
def test_numeric_split(lasso, least, direction, n_bins, rng):
    rules = {"ridge": 50, "lasso": lasso, "least_hessian": least, "least_gain": 0, "noise": 0}
    for _ in range(5):
        used = rng.random(n_bins) < 0.8
        g, h = rng.integers(-999, 999, n_bins) * used, rng.integers(1, 999, n_bins) * used

        def gain(cut, missing_right, g=g, h=h):
            right = np.append(missing_right, np.arange(1, n_bins) > cut)
            return naive_gain(g, h, right, 50, lasso, least, direction)

        found = best_split((g << 32) + h, False, direction, rules)
        best = max(0, *(gain(cut, side) for cut in range(1, n_bins) for side in (True, False)))
        assert found["gain"] == pytest.approx(best)
        assert best == 0 or gain(found["bin"], found["missing_right"]) == pytest.approx(best)


def test_categorical_split_is_the_best_subset(rng):
    g, h = rng.integers(-999, 999, 8), rng.integers(1, 999, 8)
    rules = {"ridge": 0, "lasso": 0, "least_hessian": 1, "least_gain": 0, "noise": 0}
    found = best_split((g << 32) + h, True, 0, rules)
    subsets = [subset for size in range(1, 8) for subset in combinations(range(8), size)]
    best = max(naive_gain(g, h, np.isin(range(8), subset), 0) for subset in subsets)
    assert found["gain"] == pytest.approx(best)
    assert naive_gain(g, h, np.isin(range(8), found["right_bins"]), 0) == pytest.approx(best)


@pytest.mark.parametrize("kind", [kind for kind in Kind if kind != Kind.GIVEN], ids=str)
def test_gradients(kind, rng):
    n, n_outputs = 9001, 3 if kind == Kind.SOFTMAX else 1
    scores, weights = rng.normal(0, 3, (n_outputs, n)), rng.random(n)
    y = rng.integers(0, max(n_outputs, 2), n).astype(float)
    error, p, shares = scores - y, special.expit(scores), special.softmax(scores, axis=0)
    own, small = y == np.arange(n_outputs)[:, None], np.abs(error) <= 0.7
    loss, gradient, hessian = {
        Kind.LOGISTIC: (np.logaddexp(0, scores) - y * scores, p - y, p * (1 - p)),
        Kind.SOFTMAX: (-np.log(shares) * own, shares - own, 1.5 * shares * (1 - shares)),
        Kind.SQUARED: (error**2 / 2, error, 1),
        Kind.HUBER: (
            special.huber(0.7, error),
            error.clip(-0.7, 0.7),
            np.where(small, 1, 0.7 / abs(error)),
        ),
        Kind.QUANTILE: (np.maximum(0.3 * error, -0.7 * error), (error > 0) - 0.7, 1),
        Kind.POISSON: (np.exp(scores) - y * scores, np.exp(scores) - y, np.exp(scores)),
    }[kind]
    rows = Gradients(kind, 0.7, y, weights, n_outputs, 2)
    sums = rows.update(scores)
    assert_allclose(rows.gradients[:, :n], gradient, rtol=2e-6, atol=1e-9)
    assert_allclose(rows.hessians[:, :n], hessian, rtol=2e-6, atol=1e-9)
    assert_allclose(
        [sums[0, 0], sums[0, 3]],
        [abs(gradient[0]) @ weights, loss.sum(axis=0) @ weights],
        rtol=1e-5,
    )
    cells = np.zeros(n + 16, np.int64)
    rows.to_cells(0, np.array([1e4, 1e3, 2.0]), cells, 2)
    assert_allclose(cells[:n] >> 32, 2e4 * weights * gradient[0], atol=1.6, rtol=1e-5)
    assert_allclose(
        cells[:n] & 0xFFFFFFFF, 2e3 * weights * rows.hessians[0, :n], atol=1.6, rtol=1e-5
    )


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_group_quantiles(share, rng):
    groups, values, counts = (
        rng.integers(0, 4, 500),
        rng.integers(0, 99, 500) / 7,
        rng.integers(1, 4, 500),
    )
    expected = [
        np.quantile(values[groups == g].repeat(counts[groups == g]), share, method="inverted_cdf")
        for g in range(4)
    ]
    assert_array_equal(
        group_quantiles(groups, 5, values, counts.astype(float), share), [*expected, 0]
    )
