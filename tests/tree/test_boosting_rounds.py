from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import pyml
from pyml._loss import Softmax
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.objective import Labelled, Objective
from pyml.tree._boost.rounds import Rounds
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.splitter import Splitter

classifier = partial(pyml.RereXGboost, learning_rate=0.3, max_depth=3)
regressor = partial(pyml.RereXGboostRegressor, learning_rate=0.3, max_depth=3)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(600, 3))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=600)


def error_rate(y, shares, sample_weight):
    return 1 - metrics.accuracy_score(y, shares > 0.5, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("metric", "reference", "best"),
    [
        ("auc", metrics.roc_auc_score, max),
        ("average_precision", metrics.average_precision_score, max),
        ("error", error_rate, min),
        ("mae", metrics.mean_absolute_error, min),
        ("rmse", metrics.root_mean_squared_error, min),
        (metrics.roc_auc_score, metrics.roc_auc_score, max),
        (metrics.log_loss, metrics.log_loss, min),
        (metrics.r2_score, metrics.r2_score, max),
    ],
)
def test_early_stopping_goes_by_the_metric(metric, reference, best, data, rng):
    (X, y), weights = data, rng.uniform(0, 2, 300)
    is_numeric = metric in ("mae", "rmse", metrics.r2_score)
    y = y if is_numeric else y > 1
    model = (regressor if is_numeric else classifier)(
        200, eval_metric=metric, early_stopping_rounds=3
    )
    model.fit(X[:300], y[:300], eval_set=(X[300:], y[300:], weights))
    predicted = model.predict(X[300:]) if is_numeric else model.predict_proba(X[300:])[:, 1]
    history = model.validation_metric_history_
    assert len(history) == model.n_estimators_ + 3
    assert best(history) == pytest.approx(
        reference(y[300:], predicted, sample_weight=weights), 1e-6
    )


def test_the_auc_of_many_classes_is_their_mean(data):
    X, y = data[0], np.digitize(data[1], [-1, 1])
    model = classifier(2, eval_metric="auc").fit(X, y, eval_set=(X, y))
    expected = metrics.roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    assert model.validation_metric_history_[-1] == pytest.approx(expected)


def test_a_callback_sees_each_round_and_can_stop(data):
    seen = []
    model = regressor(50).fit(*data, callback=lambda done: seen.append(done) or len(seen) == 4)
    assert model.n_estimators_ == len(model.trees_) == 4
    assert seen == [(i + 1, loss, None, None) for i, loss in enumerate(model.train_loss_history_)]


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_first_rounds_and_continued_fits_equal_one_fit(edges, data):
    X, y = data[0], np.digitize(data[1], edges)
    make = partial(classifier, subsample=0.6, colsample_bytree=0.7)
    whole, continued = make(7).fit(X, y), make(3, warm_start=True).fit(X, y)
    assert_array_equal(whole.predict_proba(X, n_rounds=3), continued.predict_proba(X))
    with pytest.raises(ValueError, match="must exceed the 3 rounds"):
        continued.fit(X, y)
    continued.set_params(n_estimators=7).fit(X, y)
    assert_array_equal(continued.predict_proba(X), whole.predict_proba(X))
    assert_allclose(continued.train_loss_history_, whole.train_loss_history_)
    assert_allclose(continued.feature_importances_, whole.feature_importances_)
    with pytest.raises(ValueError, match="n_rounds"):
        whole.predict(X, n_rounds=8)


def test_a_saved_model_goes_on_with_other_rows(data, tmp_path):
    X, y = data
    pyml.save(regressor(5).fit(X, y), tmp_path / "model")
    model = pyml.load(tmp_path / "model").set_params(warm_start=True, n_estimators=30)
    before = model.predict(X)
    model.fit(2 * X, y + 10)
    assert_array_equal(model.predict(X, n_rounds=5), before)
    assert model.score(2 * X, y + 10) > 0.6


@pytest.mark.parametrize("cv", [None, 4, GroupKFold(4)])
def test_groups_keep_early_stopping_from_memorising_subjects(cv, rng):
    groups = np.arange(600) // 6
    X, y = rng.normal(size=(100, 3))[groups], rng.normal(size=100)[groups]
    assert regressor(60, early_stopping_rounds=5).fit(X, y).n_estimators_ > 40
    model = regressor(60, early_stopping_rounds=5, cv=cv).fit(X, y, groups=groups.astype(str))
    assert model.n_estimators_ < 15


def test_folds_that_split_a_group_are_refused(data):
    model = regressor(1, early_stopping_rounds=1, cv=[(range(300), range(300, 600))])
    with pytest.raises(ValueError, match="groups on both sides"):
        model.fit(*data, groups=np.arange(600) // 7)


def test_a_splitter_holds_out_the_future(data):
    (X, y), weights = data, 1 * (np.arange(600) % 7 > 0)
    model = regressor(20, early_stopping_rounds=2, cv=TimeSeriesSplit(2)).fit(X, y, weights)
    by_hand = regressor(20, early_stopping_rounds=2)
    by_hand.fit(X[:400], y[:400], weights[:400], eval_set=(X[400:], y[400:], weights[400:]))
    assert_array_equal(model.predict(X), by_hand.predict(X))


def test_folds_keep_groups_whole_and_spread_a_rare_class(rng):
    groups = rng.permutation(300) // 5
    strata = np.isin(np.arange(300), [np.argmax(groups == group) for group in range(4)]) * 1
    folds = Splitter(strata, groups, 0).folds(4)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(300))
    for train, held in folds:
        assert not set(groups[train]) & set(groups[held])
        assert strata[held].sum() == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": np.arange(600)}, "groups has no effect"),
        ({"eval_offset": np.ones(600)}, "Give eval_offset"),
        ({"offset": np.ones(3)}, "offset has 3 rows"),
        ({"callback": [print]}, "callback must be a function"),
    ],
)
def test_bad_arguments_are_named(arguments, message, data):
    with pytest.raises(ValueError, match=message):
        regressor(1).fit(*data, **arguments)


@pytest.mark.kernel
def test_vector_leaves_take_newtons_step_for_each_class(rng):
    X, codes = rng.normal(size=(9000, 2)), rng.integers(0, 2, 9000)
    codes, weights = codes + 2 * (X[:, 0] > 0), np.resize([0.5, 1.5], 9000)
    rows, matrix, loss = Labelled(1.0 * codes, weights), FeatureMatrix(X), Softmax(4)
    objective, bins = Objective.of(loss, rows), Bins.learn(matrix, None, None, {}, 255, 255, 1)
    settings, steps = BoostSettings(vector_leaves=True, max_depth=2, reg_lambda=3), []
    for threads in 1, 3:
        table = BinnedTable(bins, [(matrix, None)] * 2, threads)
        rounds = Rounds(table, [rows, rows], objective, settings, threads)
        rounds.advance(1)
        steps.append(rounds.validation_scores - objective.start)
    assert_array_equal(*steps)
    vectors, leaves = np.unique(steps[0], axis=0, return_inverse=True)
    assert len(vectors) == 4
    gradients, curvatures = loss.derivatives(codes, rows.scores(objective.start))
    in_leaf = (leaves.ravel() == np.arange(4)[:, None]) * weights
    expected = -0.1 * (in_leaf @ gradients) / (4 / 3 * in_leaf @ curvatures + 3)
    assert_allclose(vectors, expected, atol=1e-7)


def test_a_default_fit_knows_its_held_out_errors(rng):
    X, weights = rng.normal(size=(5000, 2)), np.arange(1500) % 3
    y = 3 * X[:, 0] + np.exp(X[:, 1] / 2) * rng.normal(size=5000)
    model = pyml.RereXGboostRegressor().fit(X[:1500], y[:1500], weights)
    low, high = model.predict_interval(X[1500:], 0.8).T
    assert np.mean((low <= y[1500:]) & (y[1500:] <= high)) == pytest.approx(0.8, abs=0.04)
    held = model._state.held_out
    assert weights[held.rows].all()
    assert metrics.r2_score(y[held.rows], held.predictions) > 0.75
    sets = pyml.RereXGboost().fit(X[:1500], y[:1500] > 0).predict_set(X[1500:], 0.97)
    assert sets[np.arange(3500), 1 * (y[1500:] > 0)].mean() == pytest.approx(0.97, abs=0.02)
    with pytest.raises(ValueError, match="calibrate"):
        model.fit(X[:99], y[:99], callback=lambda done: True).predict_interval(X)
