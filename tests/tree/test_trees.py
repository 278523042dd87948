"""The shared model of trees: level sets, sums, prefixes and vector leaves."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml import RereRandomForest, RereRandomForestRegressor
from pyml._linalg import StoreScores
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.byte_plan import plan_bytes
from pyml.tree._model.level_sets import pack_level_sets, unpack_level_sets
from pyml.tree._model.nodes import Nodes
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.trees import Trees

pytestmark = pytest.mark.kernel


def small_trees(X, y, n_trees=40, **parameters):
    """A forest's ensemble as a plain sum, as boosting makes them."""
    ensemble = RereRandomForestRegressor(n_trees, max_depth=6, **parameters).fit(X, y)._state
    return replace(ensemble, trees=replace(ensemble.trees, divisor=1.0))


def scores(ensemble, X, **options):
    """Those of the byte kernel, which must have the bits of the walk that small batches take."""
    assert plan_bytes(ensemble.trees) is not None
    routed = ensemble.scores(FeatureMatrix(X), 2, **options)
    assert_array_equal(ensemble.scores(FeatureMatrix(X[:5]), 1, **options), routed[:5])
    return routed


@pytest.fixture(params=[1, 3], ids=["scalar leaves", "vector leaves"])
def rows(request, rng):
    X = np.column_stack([rng.normal(size=(1500, 2)), rng.integers(0, 70, 1500)])
    y = np.sin(3 * X[:, :1]) + X[:, 2:] % 2 + rng.normal(0, 0.3, (1500, request.param))
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def test_level_sets_come_back_and_never_outgrow_their_lists(rng):
    sets = [[], [0], [31], [32], [5, 2**30], np.arange(1000), np.unique(rng.integers(0, 999, 40))]
    counts, levels = list(map(len, sets)), np.concatenate(sets)
    offsets, words = pack_level_sets(counts, levels)
    assert np.diff(offsets, append=len(words))[:6].tolist() == [1, 2, 2, 2, 3, 33]
    found = unpack_level_sets(offsets, words)
    assert_array_equal(found[0], counts)
    assert_array_equal(found[1], levels)


@pytest.mark.usefixtures("simd_level")
def test_a_sum_of_models_with_more_thresholds_than_a_byte_holds(rows):
    parts = [small_trees(*rows, categorical_features=[2], random_state=seed) for seed in (1, 2)]
    total = replace(parts[0], trees=Trees.concatenate([part.trees for part in parts]))
    assert plan_bytes(total.trees).bins.columns.tolist().count(0) > 1
    expected = scores(parts[0], rows[0]) + scores(parts[1], rows[0])
    assert_allclose(scores(total, rows[0]), expected, atol=1e-12)


@pytest.mark.usefixtures("simd_level")
def test_sets_of_more_levels_than_a_byte_holds(rng):
    codes = np.column_stack([rng.integers(0, n, 6000) for n in (900, 5, 300)]).astype(float)
    y = rng.normal(size=(900, 3))[codes.astype(int), [0, 1, 2]].sum(axis=1)
    codes[rng.random(codes.shape) < 0.03] = np.nan
    ensemble = small_trees(codes, y, categorical_features=[0, 1, 2])
    assert plan_bytes(ensemble.trees).wide_columns[:, 0].tolist() == [0, 2]
    matrix, walked = FeatureMatrix(ensemble.columns.encode(codes)), np.empty((6000, 1))
    Predictor(Nodes(ensemble.trees), None).sweep(matrix, StoreScores(walked), 1)
    assert_array_equal(ensemble.scores(matrix, 2), walked)


def test_sparse_rows_with_more_thresholds_than_a_byte_holds(rows):
    ensemble = small_trees(*rows)
    assert_array_equal(scores(ensemble, sparse.csr_array(rows[0])), scores(ensemble, rows[0]))


@pytest.mark.parametrize("n_trees", [1, 7])
def test_the_first_trees_are_those_of_a_shorter_fit(n_trees, rows):
    long, short = small_trees(*rows), small_trees(*rows, n_trees)
    expected = scores(short, rows[0])
    assert_array_equal(scores(long, rows[0], n_trees=n_trees), expected)
    reversed_prefix = replace(long, trees=long.trees.take(np.arange(n_trees)[::-1]))
    assert_allclose(scores(reversed_prefix, rows[0]), expected, atol=1e-12)


def test_offsets_are_added(rows):
    ensemble, (X, offsets) = small_trees(*rows, 3), rows
    shifted = ensemble.scores(FeatureMatrix(X), 2, offsets=offsets)
    assert_allclose(shifted, scores(ensemble, X) + offsets, atol=1e-12)
    with pytest.raises(ValueError, match="offsets must have the shape"):
        ensemble.scores(FeatureMatrix(X), 2, offsets=offsets[1:])


def walked_by_hand(trees, X):
    """The mean of scalar leaves."""
    total, rows = np.zeros(len(X)), np.arange(len(X))
    for root in trees.starts[:-1]:
        at = np.full(len(X), root)
        while (is_split := (nodes := trees.nodes[at])["rule"] >= 0).any():
            cells = X[rows, nodes["rule"] >> 2]
            is_right = np.where(np.isnan(cells), nodes["rule"] & 1, cells > nodes["value"])
            at = np.where(is_split, nodes["link"] + is_right, at)
        total += nodes["value"]
    return total / trees.divisor


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize(("n_columns", "density"), [(4, 1), (300, 0.02)])
def test_every_way_through_large_trees(n_columns, density, rng):
    X = rng.normal(size=(1300, n_columns)).astype(np.float32)
    X *= rng.random(X.shape) < density
    X[rng.random(X.shape) < 0.02 * density] = np.nan
    forest = RereRandomForestRegressor(8, oob_score=False).fit(X, rng.normal(size=1300))
    expected = walked_by_hand(forest._state.trees, X)
    forms = X, np.asfortranarray(X, float), list(X.T), sparse.csr_array(X)
    for n_rows in 1, 70, 300, 1300:
        for form in forms:
            found = forest._state.scores(FeatureMatrix(form).take(np.arange(n_rows)), 2)
            assert_array_equal(found[:, 0], expected[:n_rows])
    assert_array_equal(forest.predict(X[::-1]), expected[::-1])


def test_a_forest_leaves_a_row_early_only_if_its_class_is_settled(rng):
    X = rng.normal(size=(3000, 3))
    y = np.digitize(X[:, 0] + rng.normal(size=3000), [0.5, 1.5])
    forest = RereRandomForest(categorical_features=[2]).fit(X[:900].round(1), y[:900])
    assert np.ptp(forest._state.calibration.odds()) > 0.1
    assert_array_equal(forest.predict(X.round(1)), forest.predict_proba(X.round(1)).argmax(axis=1))
