"""Each stage of binning against a naive NumPy version."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.edges import find_edges
from pyml.tree._binning.feature_matrix import FeatureMatrix

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("simd_level")]


def edges_by_feature(bins):
    return np.split(bins.edges, np.cumsum(bins.n_edges)[:-1])


def column_edges(values, weights=None):
    return find_edges(values, weights, np.array([0, len(values)], np.intp), 254)[0]


def naive_bins(bins, X):
    pairs = zip(bins.columns, edges_by_feature(bins), strict=True)
    return np.array(
        [np.where(np.isnan(X[:, j]), 0, 1 + np.searchsorted(e, X[:, j])) for j, e in pairs]
    )


def test_edges_follow_the_weight_and_keep_rare_tails(rng):
    assert_array_equal(column_edges(np.array([1.0, 1, 2, 4, np.nan])), [1.5, 3])
    values = np.sort(np.concatenate([np.zeros(5000), rng.random(5000), [1000.0]]))
    edges = column_edges(values)
    counts = np.bincount(np.searchsorted(edges, values))
    assert 250 <= len(edges) <= 254
    assert (counts[0], counts[-1]) == (5000, 1)
    assert counts[1:].max() < 30
    distinct, repeats = np.unique(values, return_counts=True)
    assert_array_equal(column_edges(distinct, repeats.astype(float)), edges)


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
        rounded = np.float32([np.resize(edges, len(X)) for edges in edges_by_feature(bins)]).T
    BinMapper(bins, 4).fill(FeatureMatrix(rounded), None, out, 2)
    assert_array_equal(out, naive_bins(bins, rounded))
