import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from pyml import RereRandomForest, RereRandomForestRegressor
from pyml.datasets import load_concrete, load_iris

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}


def impurity(criterion, y, weights):
    if criterion == "squared_error":
        return np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    shares = np.bincount(y, weights) / weights.sum()
    return 1 - shares @ shares if criterion == "gini" else special.entr(shares).sum() / np.log(2)


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("gini", 5), ("entropy", 3), ("squared_error", 9)]
)
@pytest.mark.parametrize("n_rows", [5, 13, 23, 32, 33, 700])
def test_the_root_takes_the_best_split(criterion, n_classes, n_rows, rng):
    X, y = rng.integers(0, 25, (n_rows, 3)).astype(float), np.arange(n_rows) % n_classes
    X[rng.random(n_rows) < 0.2, 0] = np.nan
    weights = rng.uniform(0.5, 2, n_rows)

    def decrease(left):
        sides = [
            weights[side].sum() * impurity(criterion, y[side], weights[side])
            for side in (left, ~left)
        ]
        return impurity(criterion, y, weights) - sum(sides) / weights.sum()

    cuts = [
        (x <= t) | (np.isnan(x) & gaps) for x in X.T for t in range(25) for gaps in (True, False)
    ]
    best = max(decrease(left) for left in cuts if 0 < left.sum() < n_rows)
    kind = RereRandomForestRegressor if criterion == "squared_error" else RereRandomForest
    model = kind(**ONE_TREE, max_depth=1, criterion=criterion).fit(X, y, weights)
    (tree,) = model.trees_
    x = X[:, tree.feature[0]]
    assert decrease(
        (x <= tree.threshold[0]) | (np.isnan(x) & tree.missing_goes_left[0])
    ) == pytest.approx(best)
    assert model.impurity_decrease_.sum() == pytest.approx(best, rel=1e-4)


@pytest.mark.kernel
def test_a_full_tree_fits_every_row_and_respects_its_limits(rng):
    X, y = rng.normal(size=(3000, 4)), rng.normal(size=3000)
    X[rng.random(3000) < 0.2, :2] = np.nan
    assert_array_equal(RereRandomForestRegressor(**ONE_TREE).fit(X, y).predict(X), y)
    (tree,) = (
        RereRandomForestRegressor(**ONE_TREE, max_depth=7, min_samples_leaf=20).fit(X, y).trees_
    )
    assert (tree.depth, tree.weight.min(), tree.weight[0]) == (7, 20, 3000)


@pytest.mark.kernel
def test_wide_sparse_data_stay_sparse_and_give_the_same_forest(rng):
    X = sparse.hstack(
        [rng.normal(size=(1500, 1)), sparse.random(1500, 3000, 0.01, random_state=0)], "csr"
    )
    y = X @ rng.normal(size=3001) > 0
    dense, stored = (RereRandomForest(5).fit(form, y) for form in (X.toarray(), X))
    assert_array_equal(stored.predict_proba(X), dense.predict_proba(X))
    assert_array_equal(stored.oob_decision_function_, dense.oob_decision_function_)


@pytest.mark.parametrize("case", ["heavy tails", "coordinates", "low noise"])
def test_level_with_the_exact_forest(case, rng):
    X = rng.random((12_000, 2))
    if case == "heavy tails":
        X = np.exp(2 * rng.normal(size=X.shape))
        y = X[:, 0] ** 0.5 * (1 + X[:, 1] ** 0.3) * rng.lognormal(0, 0.1, len(X))
    elif case == "coordinates":
        X = rng.uniform(-90, 90, (5, 2))[np.arange(len(X)) % 5] + 0.01 * X
        y = np.sin(1000 * X[:, 0]) + np.cos(1000 * X[:, 1])
    else:
        y = 100 * X[:, 0] + np.sin(9 * X[:, 1])
    ours, exact = (
        np.abs(model.fit(X[:8000], y[:8000]).predict(X[8000:]) - y[8000:]).mean()
        for model in (RereRandomForestRegressor(30), RandomForestRegressor(30, random_state=0))
    )
    assert ours < 1.05 * exact


@pytest.mark.kernel
def test_rows_never_out_of_bag_are_left_out_of_the_score(rng):
    x = rng.random((500, 1))
    model = RereRandomForestRegressor(5).fit(x, 1000 + x[:, 0])
    assert model.oob_score_ > 0.99
    assert np.isnan(model.oob_prediction_).mean() == pytest.approx(0.632**5, abs=0.04)
    assert RereRandomForestRegressor().fit(x, rng.normal(size=500)).oob_score_ < 0


def test_permutation_importances_do_not_favour_many_values(rng):
    X = np.column_stack([rng.integers(0, 2, 3000), rng.random(3000), np.ones(3000)])
    y = rng.random(3000) < 0.25 + 0.5 * X[:, 0]
    model = RereRandomForest().fit(X, y)
    assert model.feature_importances_[1] > model.feature_importances_[0]
    falls = model.oob_permutation_importances(X, y)
    assert_allclose(falls, [0.13, 0, 0], atol=0.04)
    assert_array_equal(model.oob_permutation_importances(sparse.csr_array(X), y), falls)
    with pytest.raises(ValueError, match="rows that fit was given"):
        model.oob_permutation_importances(X, y[::-1])


def test_hard_votes_are_shares_of_the_trees():
    X, y = load_iris(return_X_y=True)
    soft, hard = (
        RereRandomForest(7, max_depth=2, voting=v).fit(X, y).predict_proba(X)
        for v in ("soft", "hard")
    )
    assert_allclose(7 * hard, np.round(7 * hard), atol=1e-12)
    assert not np.allclose(7 * soft, np.round(7 * soft))
    assert_allclose([soft.sum(axis=1), hard.sum(axis=1)], 1)


@pytest.mark.parametrize("n_classes", [0, 2, 200])
def test_a_quarter_of_scikit_learns_memory(n_classes, rng):
    X, y = load_concrete(return_X_y=True)
    pair = RereRandomForestRegressor(), RandomForestRegressor(random_state=0)
    if n_classes:
        y, pair = (
            rng.integers(0, n_classes, len(y)),
            (RereRandomForest(), RandomForestClassifier(random_state=0)),
        )
    ours, theirs = (len(pickle.dumps(model.fit(X, y))) for model in pair)
    assert ours < theirs / 4


@pytest.mark.parametrize(
    "parameters",
    [{"max_features": 9}, {"max_features": 0.0}, {"criterion": "x"}, {"voting": "x"}],
    ids=str,
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        RereRandomForest(**parameters).fit(*load_iris(return_X_y=True))


@pytest.mark.kernel
def test_labels_are_those_of_the_probabilities(rng):
    X = rng.normal(size=(3000, 3))
    model = RereRandomForest(40, max_depth=8).fit(X, (X + rng.normal(size=X.shape)).argmax(axis=1))
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_an_out_of_bag_score_needs_the_bootstrap():
    X, y = load_iris(return_X_y=True)
    assert not hasattr(RereRandomForest(2, bootstrap=False).fit(X, y), "oob_score_")
    with pytest.raises(ValueError, match="oob_score=True needs bootstrap=True"):
        RereRandomForest(bootstrap=False, oob_score=True).fit(X, y)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [20, 300])
def test_several_targets_lower_the_sum_of_their_standardised_variances(n_rows, rng):
    X, weights = rng.integers(0, 25, (n_rows, 3)), rng.uniform(0.5, 2, n_rows)
    y = rng.normal(size=(n_rows, 3)) * [1e-9, 1, 1e9]

    def unexplained(left):
        return sum(
            weights[side].sum()
            * impurity("squared_error", target[side], weights[side])
            / impurity("squared_error", target, weights)
            for target in y.T
            for side in (left, ~left)
        )

    (tree,) = RereRandomForestRegressor(**ONE_TREE, max_depth=1).fit(X, y, weights).trees_
    left = X[:, tree.feature[0]] <= tree.threshold[0]
    best = min(unexplained(x <= cut) for x in X.T for cut in np.unique(x)[:-1])
    assert unexplained(left) == pytest.approx(best)
    assert_allclose(tree.value[1], np.average(y[left], axis=0, weights=weights[left]), rtol=1e-5)


@pytest.mark.kernel
def test_several_targets_are_predicted_scored_and_explained(rng):
    X = np.column_stack([rng.random((1000, 2)), rng.integers(0, 9, 1000)])
    y = np.column_stack([1e6 * X[:, 0], X[:, 2] % 2, np.full(1000, 7)])
    model = RereRandomForestRegressor(20, categorical_features=[2]).fit(X, y)
    assert (abs(model.oob_prediction_ - y).mean(axis=0) < [2e3, 0.01, 1e-12]).all()
    assert model.oob_score_ > 0.99
    effects = model.explain(X[:50])
    assert_allclose(effects.sum(axis=2), model.predict(X[:50]), rtol=1e-9, atol=1e-9)
    assert abs(effects[:, :2, :3]).mean(axis=0).argmax(axis=1).tolist() == [0, 2]


@pytest.mark.kernel
@pytest.mark.parametrize("n_levels", [6000, 70_000])
def test_every_level_of_a_wide_category_is_learned(n_levels, rng):
    codes, effects = np.tile(np.arange(n_levels), 2)[:, None], rng.integers(0, 4, n_levels)
    model = RereRandomForestRegressor(**ONE_TREE, categorical_features=[0])
    model.fit(codes, effects[codes[:, 0]])
    assert_array_equal(model.predict(codes[:n_levels]), effects)


def test_row_identifiers_do_not_crowd_out_real_columns(rng):
    X = np.column_stack([np.arange(3000), rng.normal(size=(3000, 3))])
    model = RereRandomForest(30, categorical_features=[0]).fit(X[:2000], X[:2000, 1] > 0)
    assert model.score(X[2000:], X[2000:, 1] > 0) > 0.98


@pytest.mark.parametrize("case", ["rare class", "rare targets", "heavy rows"])
def test_a_preview_does_not_hide_a_few_rows_that_gain_most(case, rng):
    X, weights = rng.normal(size=(20_000, 6)), np.ones(20_000)
    is_rare = X[:, 3] > np.sort(X[:, 3])[-9]
    X[is_rare, 3] += 1
    X[:, 3] = X[:, 3].round()
    forest, y = RereRandomForestRegressor, np.sign(X[:, 0]) + 100 * is_rare
    if case == "rare class":
        forest, y = RereRandomForest, is_rare
    elif case == "heavy rows":
        y, weights = np.sign(X[:, 0]) + 3 * is_rare, 1 + 5000 * is_rare
    model = forest(10, max_depth=1, max_features=None, bootstrap=False).fit(X, y, weights)
    assert model.feature_importances_[3] == 1
