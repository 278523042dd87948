"""Strengths chosen along a path, against a separate fit for each strength and fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import pyml
from pyml import RereGLM, RereLasso, RereLinearRegression, RereLogisticRegression, RereRidge
from pyml.linear._path import fold_block, folds, screening
from pyml.linear._solvers.l1.active_set import minimize_in_turn

THREE = KFold(3, shuffle=True, random_state=1)
WIDE = 30, 160


@pytest.fixture(autouse=True)
def small_working_sets(monkeypatch):
    """So that small tables are screened as large ones are."""
    monkeypatch.setattr(screening, "FEWEST_CANDIDATES", 6)


def table(rng, n_rows=120, n_columns=8):
    """Correlated columns, and a score from the first three."""
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) / 2 + 3
    return X, (X[:, :3] - 3) @ [1.0, -0.7, 0.5]


def numbers(rng, *shape):
    X, score = table(rng, *shape)
    return X, score + rng.normal(size=len(X))


def row_losses(model, X, y, offset=None):
    if isinstance(model, RereGLM):
        mean = model.predict(X, offset=offset)
        return special.xlogy(y, y / mean) - y + mean
    if not is_classifier(model):
        return ((model.predict(X) - y) ** 2).reshape(len(y), -1).sum(axis=1) / 2
    if isinstance(model, RereLogisticRegression):
        return -np.log(model.predict_proba(X)[np.arange(len(y)), y])
    signs = np.where(y[:, None] == model.classes_, 1, -1)
    scores = model.decision_function(X).reshape(len(y), -1)
    return (np.maximum(1 - signs[:, -scores.shape[1] :] * scores, 0) ** 2).sum(axis=1)


def assert_matches_separate_fits(model, X, y, rtol=2e-3, **vectors):
    path = model.fit(X, y, **vectors).path_
    weights = vectors.get("sample_weight", np.ones(len(y)))
    for i in (len(path) // 3, path.chosen, len(path) - 1):
        fixed = clone(model).set_params(lambda1=path.lambda1[i], lambda2=path.lambda2[i], cv=None)
        losses, shares = [], []
        for train, test in model.cv.split(X):
            fixed.fit(X[train], y[train], **{name: v[train] for name, v in vectors.items()})
            offset = vectors["offset"][test] if "offset" in vectors else None
            losses.append(np.average(row_losses(fixed, X[test], y[test], offset), 0, weights[test]))
            shares.append(weights[test].sum())
        assert_allclose(path.fold_losses[i], losses, rtol)
        assert_allclose(path.loss[i], np.average(losses, 0, shares), rtol)
        coef = fixed.fit(X, y, **vectors).coef_
        assert_allclose(path.coef[i].ravel(), coef.ravel(), atol=5 * rtol * np.abs(coef).max())
    assert (model.lambda1_, model.lambda2_) == path.strengths
    assert path.chosen == path.loss.argmin()


STRENGTHS = [("auto", 0.0), (0.0, "auto"), ("auto", 0.05), (0.02, "auto")]


@pytest.mark.parametrize("strengths", [*STRENGTHS, ("auto", "auto")])
@pytest.mark.parametrize("shape", [(120, 8), WIDE])
def test_least_squares(strengths, shape, rng):
    X, y = numbers(rng, *shape)
    model = RereLinearRegression(*strengths, cv=THREE)
    assert_matches_separate_fits(model, X, y, 1e-5, sample_weight=rng.integers(0, 4, len(y)))


@pytest.mark.parametrize("strengths", STRENGTHS[:2])
@pytest.mark.parametrize("kind", [RereLogisticRegression, pyml.RereLinearSVM])
@pytest.mark.parametrize(
    ("shape", "n_classes"), [((150, 8), 2), ((150, 5), 3), ((40, 200), 2), ((2000, 3), 2)]
)
def test_classifiers(strengths, kind, shape, n_classes, rng):
    X, y = numbers(rng, *shape)
    y = np.argsort(np.argsort(y)) * n_classes // len(y)
    model = kind(lambda1=strengths[0], lambda2=strengths[1], cv=THREE)
    assert_matches_separate_fits(model, X, y, sample_weight=rng.random(len(y)))


@pytest.mark.parametrize(("lambda1", "lambda2"), STRENGTHS[:2])
def test_counts_with_offsets(lambda1, lambda2, rng):
    X, score = table(rng)
    offset = rng.normal(size=len(X))
    model = RereGLM("poisson", lambda1=lambda1, lambda2=lambda2, cv=THREE)
    assert_matches_separate_fits(model, X, rng.poisson(np.exp(score + offset)), offset=offset)


@pytest.mark.parametrize("shape", [(120, 8), WIDE])
@pytest.mark.parametrize("strengths", STRENGTHS[:2])
@pytest.mark.parametrize("option", ["positive", "fit_intercept", "factors", "targets", "sparse"])
def test_options(option, strengths, shape, rng):
    X, y = numbers(rng, *shape)
    model = RereLinearRegression(*strengths, cv=THREE)
    if option == "factors":
        model.set_params(penalty_factors=np.append(0, rng.uniform(0.5, 2, shape[1] - 1)))
    elif option == "targets":
        y = np.column_stack([y, X[:, 4] + rng.normal(size=len(y))])
    elif option == "sparse":
        X = sparse.csr_array(X * (X > 3.5))
    else:
        model.set_params(**{option: option == "positive"})
    assert_matches_separate_fits(model, X, y, 1e-3)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(2, random_state=0)], ids=str)
def test_folds_that_are_no_partition(cv, rng):
    assert_matches_separate_fits(RereLasso("auto", cv=cv), *numbers(rng), 1e-6)


def test_a_strong_rule_that_misses_is_put_right(rng, monkeypatch):
    X, y = numbers(rng, *WIDE)
    expected = RereLasso("auto", cv=3).fit(X, y).path_
    monkeypatch.setattr(screening, "FEWEST_CANDIDATES", 1)
    path = RereLasso("auto", cv=3).fit(X, y).path_
    assert_allclose(path.fold_losses, expected.fold_losses, 1e-6)
    gradients = (X @ path.coef.T + path.intercept - y[:, None]).T @ X / len(y)
    assert_allclose(np.abs(gradients).max(axis=1), path.lambda1, 1e-5)


def test_separate_fits_take_over_from_large_hessians(rng, monkeypatch):
    X, y = numbers(rng, 80, 12)
    expected = RereLogisticRegression("auto", cv=2).fit(X, y > 0).path_
    monkeypatch.setattr(folds, "FEWEST_SPARE_VALUES", 3 * 12**2)
    path = RereLogisticRegression("auto", cv=2).fit(X, y > 0).path_
    assert_allclose(path.fold_losses, expected.fold_losses, 2e-3)
    assert not np.array_equal(path.fold_losses, expected.fold_losses)


def test_the_active_set_is_optimal_on_copies_and_constants(rng):
    X = rng.normal(size=(10, 40)) + 3 * rng.normal(size=(10, 1))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], -X[:, 0], 0
    hessian, linear = X.T @ X, np.tile(-X.T @ (X[:, 0] + rng.normal(size=10)), (30, 1))
    lambda1 = rng.permutation(np.geomspace(100, 1e-3, 30))[:, None] * np.ones(40)
    is_positive = np.arange(40) % 4 == 0
    coef = minimize_in_turn(hessian, linear, lambda1, 0 * lambda1, is_positive, np.zeros(40))
    pulls = -(coef @ hessian + linear) / lambda1
    assert_allclose(pulls[coef != 0], np.sign(coef[coef != 0]), 1e-5)
    assert np.where(is_positive, pulls, np.abs(pulls)).max() < 1 + 1e-5
    assert coef[:, is_positive].min() == 0


def test_the_grid_starts_where_the_first_weight_enters(rng):
    path = RereLasso("auto").fit(*numbers(rng)).path_
    assert (path.n_nonzero[0], path.n_nonzero[1] > 0) == (0, True)
    assert_allclose(path.lambda1[:100], path.lambda1[0] * np.geomspace(1, 0.01, 100))


@pytest.mark.parametrize("model", [RereLasso("auto"), RereRidge("auto")], ids=str)
def test_the_grid_goes_on_past_the_best_strength(model, rng):
    X, score = table(rng, 60, 30)
    path = model.fit(X, score + rng.normal(0, 1e-3, 60)).path_
    assert path.loss[path.chosen] < 5e-6  # a constant has about 1
    assert path.chosen < len(path) - 1 or path.loss[-2] < path.loss[-1] * 1.001


@pytest.mark.parametrize("strengths", STRENGTHS[:2])
@pytest.mark.parametrize("kind", [RereLinearRegression, RereLogisticRegression])
def test_large_columns_of_noise_do_not_hide_small_ones(kind, strengths, rng):
    X, y = numbers(rng, 300)
    X[:, 3:] *= 1e6
    model = kind(*strengths).fit(X, y > 0 if kind is RereLogisticRegression else y)
    assert model.coef_.ravel()[0] > 0.7


@pytest.mark.parametrize("strengths", STRENGTHS[:2])
@pytest.mark.parametrize("wild", [100, 1e9])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_wild_value_does_not_hide_the_other_columns(family, wild, strengths, rng):
    X, score = table(rng, 200, 4)
    y = rng.poisson(np.exp(score / 2 + 1))
    X[y.argmax(), 0] = wild
    model = RereGLM(family, lambda1=strengths[0], lambda2=strengths[1]).fit(X, y)
    assert_allclose(model.coef_[1:3], RereGLM(family).fit(X, y).coef_[1:3], rtol=0.3)


@pytest.mark.parametrize("strengths", STRENGTHS[:2])
def test_a_wild_value_does_not_decide_for_a_classifier(strengths, rng):
    X, y = numbers(rng, 400)
    expected = RereLogisticRegression(*strengths).fit(X, y > 0).coef_
    X[y.argmax(), 0] = 1e9
    assert_allclose(RereLogisticRegression(*strengths).fit(X, y > 0).coef_, expected, atol=0.15)


@pytest.mark.parametrize(("lambda1", "lambda2"), [*STRENGTHS[:2], ("auto", "auto")])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_units_and_the_scale_of_weights_do_not_matter(family, lambda1, lambda2, rng):
    X, score = table(rng, 100, 5)
    y, weights = rng.poisson(np.exp(score)), rng.random(100)
    model = RereGLM(family, lambda1=lambda1, lambda2=lambda2, cv=3)
    expected = model.fit(X, y, weights).predict(X)
    other = model.fit(X * 1e4 + 1e9, y * 1e-8, weights * 1e6).predict(X * 1e4 + 1e9)
    assert_allclose(other * 1e8, expected, rtol=1e-4, atol=1e-5)


def test_rows_without_weight_play_no_part(rng):
    X, y = numbers(rng)
    weights = rng.random(len(y)) < 0.8
    expected = RereLogisticRegression("auto").fit(X[weights], y[weights] > 0).path_
    X[~weights] = 1e30
    assert_allclose(
        RereLogisticRegression("auto").fit(X, y > 0, weights).path_.loss, expected.loss, 1e-4
    )


def test_one_standard_error(rng):
    X, y = numbers(rng)
    best, path = (RereLasso("auto", one_standard_error=v).fit(X, y).path_ for v in (False, True))
    assert_allclose(best.standard_error, best.fold_losses.std(axis=1, ddof=1) / np.sqrt(5))
    limit = best.loss[best.chosen] + best.standard_error[best.chosen]
    assert path.chosen < best.chosen
    assert path.loss[path.chosen] <= limit < path.loss[: path.chosen].min()


def test_both_strengths_find_a_ridge_where_one_helps(rng):
    signal = rng.normal(size=60)
    X = signal[:, None] + 2 * rng.normal(size=(60, 50))
    both, lasso = (
        RereLinearRegression("auto", "auto").fit(X, signal),
        RereLasso("auto").fit(X, signal),
    )
    assert both.lambda2_ > 0
    assert both.path_.loss.min() < 0.95 * lasso.path_.loss.min()


def test_groups_stay_together(rng):
    X, y = numbers(rng)
    groups = rng.choice(list("abcdefghij"), len(y))
    expected = RereLasso("auto", cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y).path_
    for cv in 3, GroupKFold(3):
        assert_array_equal(
            RereLasso("auto", cv=cv).fit(X, y, groups=groups).path_.loss, expected.loss
        )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_optimum_on_the_edge_of_the_domain(rng):
    x = rng.random((40, 1))
    y = rng.poisson(20 * np.maximum(x[:, 0] - 0.3, 0))
    model = RereGLM("poisson", link="identity", lambda2="auto", cv=2).fit(x, y)
    assert 0 <= model.predict(x).min() < 1


def test_a_lone_event_is_never_held_out(rng):
    X, y = table(rng, 50, 3)[0], np.arange(50) == 7
    assert RereGLM("poisson", lambda1="auto").fit(X, y).predict(X).sum() == pytest.approx(1, 1e-3)


def test_a_class_of_one_row_is_never_held_out(rng):
    X, y = numbers(rng)
    labels = np.append(2, y[1:] > 0)
    path = RereLogisticRegression(lambda2="auto").fit(X, labels).path_
    assert path.loss.max() < 0.75


@pytest.mark.parametrize("strengths", [*STRENGTHS[:2], ("auto", "auto")])
def test_nothing_to_learn(strengths, rng):
    X, y = numbers(rng, 20, 4)
    assert_allclose(RereLinearRegression(*strengths).fit(X, 0 * y + 0.1).predict(X), 0.1)
    assert_allclose(RereLinearRegression(*strengths).fit(0 * X + 7, y).predict(X), y.mean())


def test_categories(rng):
    X, y = numbers(rng, 200, 3)
    levels = rng.integers(0, 12, 200)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=np.take(list("abcdefghijkl"), levels))
    for model, target in (RereLasso("auto"), y), (RereLogisticRegression("auto"), y > levels % 3):
        expected = clone(model).fit(pd.get_dummies(frame, dtype=float), target).path_
        assert_allclose(model.fit(frame, target).path_.loss, expected.loss, 1e-4)


@pytest.mark.parametrize("shape", [(3000, 12), (40, 1100)])
@pytest.mark.parametrize("kind", [RereLinearRegression, RereLogisticRegression])
def test_same_bits_on_any_threads(kind, shape, rng, monkeypatch):
    X, y = numbers(rng, *shape)
    monkeypatch.setattr(fold_block, "FEWEST_SHARED_MULTIPLICATIONS", 0)
    one, three = (kind("auto", n_jobs=n, cv=3).fit(X, y > 0).path_ for n in (1, 3))
    assert_array_equal(one.fold_losses, three.fold_losses)
    assert_array_equal(one.coef, three.coef)


@pytest.mark.parametrize("model", [RereLasso("auto"), RereLogisticRegression(0, "auto")], ids=str)
def test_blocks_give_the_same_path(model, rng):
    array, distributed = pytest.importorskip("dask.array"), pytest.importorskip("pyml.distributed")
    X, y = numbers(rng, 150, 4)
    weights, groups = 1.0 * (np.arange(150) >= 50), np.arange(150) % 7
    expected = clone(model).fit(X, y > 0, weights, groups=groups).path_
    blocks = array.from_array(X, (50, 4))
    path = distributed.fit(model, blocks, y > 0, sample_weight=weights, groups=groups).path_
    assert_allclose(path.fold_losses, expected.fold_losses, 1e-4)


def test_a_saved_path(rng, tmp_path):
    X, y = numbers(rng)
    model = RereLogisticRegression("auto").fit(X, np.digitize(y, [-1, 1]))
    pyml.save(model, tmp_path / "model.pyml")
    path = pyml.load(tmp_path / "model.pyml").path_
    assert str(path) == str(model.path_)
    with pytest.raises(AttributeError, match="include_data"):
        _ = path.coef
    pyml.save(model, tmp_path / "model.pyml", include_data=True)
    path = pyml.load(tmp_path / "model.pyml").path_
    assert path.coef.shape == (len(path), 3, 8)
    assert_array_equal(path.coef, model.path_.coef)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "cv must be"),
        ("five", None, "cv must be"),
        (3, [0, 1], "groups has 2 values"),
        ([(np.arange(0), [0, 1])], None, "no training rows"),
        ([([0, 1], np.arange(0))], None, "holds out no row"),
    ],
)
def test_bad_folds(cv, groups, message, rng):
    with pytest.raises(ValueError, match=message):
        RereLasso("auto", cv=cv).fit(*numbers(rng), groups=groups)
