"""Derived features and the linear term against NumPy, alone and as part of a model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml import RereRandomForestRegressor
from pyml._data import Columns
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._features import ColumnPair, DerivedFeatures, LevelLookup, LinearTerm, soft_clip
from pyml.tree._model.ensemble import TreeEnsemble

pytestmark = pytest.mark.kernel

FORMS = [np.asarray, np.asfortranarray, lambda X: list(X.T), sparse.csr_array]


@pytest.fixture
def X(rng):
    """Two numbers and a category of five levels, whose codes equal their values."""
    levels = np.repeat(np.arange(5), [100, 80, 60, 40, 20])
    X = np.column_stack([rng.normal(size=(300, 2)), rng.permutation(levels)])
    X[rng.random(X.shape) < 0.03] = np.nan
    X[:5, 0], X[5, 1] = [np.inf, -np.inf, 1e308, -1e308, 0], 0
    return X


@pytest.fixture
def derived(rng):
    lookups = (
        LevelLookup(2, np.array([3, np.nan, 1, 0, 0, 0]), "mean"),
        LevelLookup(2, np.arange(6.0), "count"),
    )
    pairs = tuple(
        ColumnPair((0, 1), operation, (0.5, 0), (2, -1))
        for operation in ("sum", "product", "ratio")
    )
    effects = {2: np.outer([1, 0, 0, 2, 0, 0], [1.0, -1])}
    numbers = np.array([1, 0]), np.array([0.1, -0.2]), np.array([1e-3, 0.5])
    return DerivedFeatures(
        lookups, pairs, LinearTerm(*numbers, *rng.normal(size=(3, 2, 2)), effects)
    )


def test_a_soft_clip_is_odd_and_bounded():
    values = np.array([[0, 1e-9, 4, -4, 1e200, -np.inf, np.nan]]).T
    assert_allclose(
        soft_clip(values, np.zeros(1), np.ones(1))[:, 0], [0, 1e-9, 2.4, -2.4, 3, -3, np.nan]
    )


@pytest.mark.parametrize("form", FORMS)
def test_features(form, X, derived):
    codes, u, v = np.nan_to_num(X[:, 2], nan=5).astype(int), (X[:, 0] - 0.5) / 2, -X[:, 1]
    with np.errstate(all="ignore"):
        pairs = np.float32([u + v, u * v, u / v])
    lookups = [lookup.values[codes] for lookup in derived.lookups]
    expected = np.vstack([X.T, lookups, np.where(np.isfinite(pairs), pairs, np.nan)])
    extended = derived.extend(FeatureMatrix(form(X)), 2)
    assert_array_equal(extended.gather(np.arange(8), None), expected)
    assert derived.labels(["a", "b", "c"])[1:3] == ["count(c)", "((a - 0.5) / 2) - b"]


@pytest.mark.parametrize("form", FORMS)
def test_the_linear_term(form, X, derived):
    term, expected = derived.linear, np.zeros((300, 2, 3))
    z = soft_clip(X[:, term.columns], term.centres, term.scales)[:, None]
    effects = np.where(np.isnan(z), term.gap_effects.T, term.slopes.T * z)
    expected[..., term.columns] = effects - term.means.T
    expected[..., 2] = term.level_effects[2][np.nan_to_num(X[:, 2], nan=5).astype(int)]
    assert_allclose(term.terms(FeatureMatrix(form(X))), expected, atol=1e-14)
    scores = term.scores(FeatureMatrix(form(X)), 2)
    assert_allclose(scores, expected.sum(axis=2), atol=1e-14)
    assert_array_equal(term.scores(FeatureMatrix(X[200:201])), scores[200:201])


@pytest.fixture
def model(X, derived):
    """Its trees use the first lookup and the product, and nothing else."""
    features = np.zeros((300, 8))
    features[:, [3, 6]] = derived.values(FeatureMatrix(X))[:, [0, 3]]
    forest = RereRandomForestRegressor(3, max_depth=4).fit(features, features[:, [3, 6]] > 0)
    columns, trees = Columns.learn(X, [2]), replace(forest._state.trees, divisor=1.0)
    return TreeEnsemble(columns, trees, derived=derived, feature_importances=np.zeros(3))


def test_explanations_sum_to_the_scores_by_the_users_columns(X, model):
    matrix = FeatureMatrix(X)
    assert_allclose(model.explain(matrix, 2).sum(axis=2), model.scores(matrix, 2), atol=1e-12)
    effects = replace(model, derived=replace(model.derived, linear=None)).explain(matrix, 1)
    assert effects.shape == (300, 2, 4)
    assert_array_equal(effects[..., 0], effects[..., 1])  # they share the product's credit


def test_a_file_keeps_only_the_levels_that_change_a_score(X, model):
    stripped = model.without_data()
    stripped.check()
    assert stripped.categories == {2: [0, 1, 2, 3]}
    assert np.isnan(stripped.derived.lookups[1].values).all()
    scores = [each.scores(FeatureMatrix(each.columns.encode(X)), 1) for each in (model, stripped)]
    assert_array_equal(*scores)


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: replace(d, pairs=d.pairs[:2]),
        lambda d: replace(d, pairs=(*d.pairs[:2], replace(d.pairs[2], columns=(0, 3)))),
        lambda d: replace(d, pairs=(*d.pairs[:2], replace(d.pairs[2], columns=(0,)))),
        lambda d: replace(d, lookups=(d.lookups[0], LevelLookup(2, np.empty(0), ""))),
        lambda d: replace(d, lookups=(d.lookups[0], LevelLookup(0, np.ones(2), ""))),
        lambda d: replace(d, linear=replace(d.linear, columns=np.array([0, -1]))),
        lambda d: replace(d, linear=replace(d.linear, means=np.ones((1, 2)))),
        lambda d: replace(d, linear=replace(d.linear, slopes=np.ones((2, 1)))),
    ],
)
def test_damage_is_found_before_a_kernel_runs(damage, model):
    with pytest.raises(ValueError, match=r"trees\."):
        replace(model, derived=damage(model.derived)).check()
