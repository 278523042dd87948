"""Linear models on raw tables, against explicit one-hot fits and statsmodels' formulas."""

import datetime as dt
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

import pyml
from pyml import (
    RereGLM,
    RereLasso,
    RereLinearRegression,
    RereLinearSVM,
    RereLogisticRegression,
    RereRidge,
)
from pyml._base import state_of
from pyml._linalg import CodedMatrix
from tests.support import peak_bytes

MODELS = [
    RereLinearRegression(),
    RereLinearRegression(fit_intercept=False),
    RereRidge(penalize_intercept=True),
    RereLinearRegression(0.01, 0.01),
    RereLogisticRegression(tol=1e-10),
    RereLogisticRegression(0.003, 0.001, tol=1e-10),
    RereLinearSVM(tol=1e-10),
    RereGLM("poisson", tol=1e-10),
    RereGLM("negative_binomial", lambda2=0.01, tol=1e-10),
]


def make_table(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(40, 10, n_rows),
            "region": rng.choice(["north", "south", "west"], n_rows, p=[0.3, 0.5, 0.2]),
            "power": rng.normal(size=n_rows),
            "make": rng.choice(list("abcde"), n_rows, p=[0.4, 0.25, 0.15, 0.12, 0.08]),
        }
    )
    score = 0.02 * table.age - 0.7 * (table.region == "north") + 0.5 * (table.make == "b")
    return table, rng.poisson(np.exp(score + 0.4 * rng.normal(size=n_rows) - 0.5))


def with_gaps(table):
    return table.assign(
        age=table.age.mask(table.index % 7 == 3), make=table.make.mask(table.index % 11 == 5)
    )


def target(model, counts):
    return counts > 0 if is_classifier(model) else counts


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def one_hot(table, names):
    """Each term, built from nothing but its name."""

    def term(name):
        if "=" in name:
            column, level = name.split("=")
            return table[column] == level
        if name.endswith(" missing"):
            return table[name.removesuffix(" missing")].isna()
        return table[name].fillna(table[name].mean())

    return np.column_stack([term(name) for name in names]).astype(float)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_fit_is_that_of_the_one_hot_matrix(model):
    table, counts = make_table()
    table, y = with_gaps(table), target(model, counts)
    fitted = clone(model).fit(table, y)
    matrix = one_hot(table, fitted.term_names_)
    explicit = clone(model).fit(matrix, y)
    assert_allclose(fitted.coef_, explicit.coef_, atol=1e-6)
    assert_allclose(scores(fitted, table), scores(explicit, matrix), atol=1e-6)
    assert fitted.n_features_in_ == 4


def test_only_a_fit_without_a_penalty_has_references():
    table, y = make_table()
    plain = RereLinearRegression().fit(with_gaps(table), y)
    assert plain.reference_levels_ == {"region": "south", "make": "a"}
    assert plain.term_names_ == [
        *["age", "age missing", "region=north", "region=west", "power"],
        *["make=b", "make=c", "make=d", "make=e", "make missing"],
    ]
    assert RereRidge().fit(table, y).reference_levels_ == {}
    assert RereLinearRegression(positive=True).fit(table, y).reference_levels_ == {}
    no_intercept = RereLinearRegression(fit_intercept=False).fit(table, y)
    assert no_intercept.reference_levels_ == {"make": "a"}


def test_an_ordered_category_starts_from_its_first_level():
    table, y = make_table()
    table["region"] = pd.Categorical(table.region, ["east", "west", "south", "north"], ordered=True)
    model = RereLinearRegression().fit(table[["region"]], y)
    assert model.term_names_ == ["region=south", "region=north"]
    assert_allclose(model.intercept_, y[table.region == "west"].mean())


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (RereLinearRegression(), None),
        (RereLogisticRegression(tol=1e-10), sm.families.Binomial()),
        (RereGLM("poisson", tol=1e-10), sm.families.Poisson()),
    ],
    ids=["ols", "logit", "poisson"],
)
def test_summaries_are_those_of_statsmodels(model, family):
    table, counts = make_table()
    y = target(model, counts)
    formula = "y ~ age + C(region, Treatment('south')) + power + make"
    data = table.assign(y=y.astype(float))
    theirs = (
        smf.ols(formula, data) if family is None else smf.glm(formula, data, family=family)
    ).fit()
    names = theirs.params.index.str.replace(r"C\((\w+).*\)", r"\1", regex=True)
    names = names.str.replace(r"\[T\.(\w+)\]", r"=\1", regex=True).str.lower()
    ours = model.fit(table, y).summary()
    order = [names.get_loc(name) for name in ours.names]
    assert len(order) == len(names)
    assert_allclose(ours.coef, theirs.params.iloc[order], atol=1e-7)
    assert_allclose(ours.std_error, theirs.bse.iloc[order], rtol=1e-4)


def test_containers_and_the_scale_of_weights_change_nothing(rng):
    table, y = make_table()
    table, weights = with_gaps(table), rng.uniform(0, 2, len(y))
    first = RereLinearRegression().fit(table, y, weights)
    categories = pd.CategoricalDtype(["unused", "west", "north", "south"])
    others = [
        table.astype({"region": categories, "make": "category"}),
        pl.from_pandas(table),
        pa.Table.from_pandas(table),
        table.to_dict("records"),
        table.to_numpy(),
    ]
    for X in others:
        model = RereLinearRegression().fit(X, y, weights * 1e-9)
        assert_allclose(model.coef_, first.coef_, rtol=1e-9)
        assert_allclose(model.predict(X), first.predict(table), rtol=1e-9)


def test_rows_without_weight_bring_no_terms():
    table, y = make_table()
    extra = pd.DataFrame({"age": [np.nan], "region": ["moon"], "power": [1e9], "make": [None]})
    both = pd.concat([table, extra], ignore_index=True)
    model = RereLinearRegression().fit(both, [*y, 5], [1] * len(y) + [0])
    assert_allclose(model.coef_, RereLinearRegression().fit(table, y).coef_)


def test_new_rows_may_hold_unseen_levels_and_gaps():
    table, y = make_table()
    model = RereLinearRegression().fit(table, y)
    odd = {"age": None, "region": "moon", "power": 1.0, "make": None}
    usual = {"age": table.age.mean(), "region": "south", "power": 1.0, "make": "a"}
    assert_allclose(model.predict(odd), model.predict(usual))
    with pytest.raises(ValueError, match="'power' of X contains infinity, first in row 1"):
        model.predict([usual, usual | {"power": np.inf}])


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("model", [RereLinearRegression(), RereLinearSVM(tol=1e-10)], ids=str)
def test_gaps_among_plain_numbers_are_filled_and_flagged(container, model, rng):
    X, y = rng.normal(size=(200, 3)), rng.integers(0, 2, 200)
    gappy, filled = X.copy(), X.copy()
    gappy[:30, 1], filled[:30, 1] = np.nan, X[:, 1].mean()
    clean = clone(model).fit(container(X), y)
    assert_allclose(scores(clean, container(gappy)), scores(clean, filled))

    fitted = clone(model).fit(container(gappy), y)
    assert fitted.term_names_ == ["x0", "x1", "x1 missing", "x2"]
    filled[:30, 1] = X[30:, 1].mean()
    explicit = clone(model).fit(np.insert(filled, 2, np.arange(200) < 30, axis=1), y)
    assert_allclose(fitted.coef_, explicit.coef_, atol=1e-7)
    assert np.isnan(gappy).sum() == 30


def test_gaps_in_the_same_rows_share_one_flag():
    table, y = make_table()
    table.loc[:9, ["age", "power"]], table.loc[:9, "make"] = np.nan, "none"
    table.loc[20:29, ["age", "power"]] = np.nan
    names = RereLinearRegression().fit(table, y).summary().names
    assert [name for name in names if "missing" in name] == ["age missing"]
    table.loc[20:29, "make"] = "none"
    assert not any("missing" in name for name in RereLinearRegression().fit(table, y).term_names_)


@pytest.mark.parametrize("has_intercept", [True, False])
def test_nested_categories_have_a_summary(has_intercept):
    table, y = make_table()
    table["group"] = table.make.isin(["b", "c"]).map({True: "dear", False: "cheap"})
    model = RereLinearRegression(fit_intercept=has_intercept).fit(table, y)
    without = clone(model).fit(table.drop(columns="group"), y)
    assert model.omitted_terms_ == ["group=dear"]
    assert_allclose(model.summary().std_error, without.summary().std_error)
    assert model.partial_fit(table, y).term_names_ == without.term_names_


def test_a_lone_gap_does_not_separate_the_classes():
    table, y = make_table()
    table.loc[0, "age"], table.loc[1, "make"] = np.nan, None
    model = RereLogisticRegression().fit(table, y > 0)
    assert model.omitted_terms_ == ["age missing", "make missing"]
    assert len(model.summary().names) == 9


def test_an_identifier_is_left_out_unless_declared(tmp_path):
    table, y = make_table(200)
    named = table.assign(name=[f"person {i}" if i >= 12 else "unknown" for i in range(200)])
    model = RereLinearRegression().fit(named, y)
    assert [name for name in model.summary().names if "name" in name] == ["name=unknown"]
    assert b"person" not in pickle.dumps(model)
    assert len(RereRidge(categorical_features="name").fit(named[["name"]], y).coef_) == 189
    with pytest.raises(ValueError, match="nothing to learn from"):
        RereRidge().fit(named[["name"]][12:], y[12:])


def test_a_date_gives_a_trend_and_the_cycles_that_it_spans():
    days = pd.date_range("2021-01-01", periods=800)
    y = 0.01 * np.arange(800) + 3 * (days.day_of_week == 5) + 2 * (days.month == 12)
    model = RereLinearRegression().fit(pd.DataFrame({"day": days}), y)
    coef = dict(zip(model.summary().names[1:], model.coef_, strict=True))
    assert len(coef) == 1 + 6 + 11
    assert model.reference_levels_ == {"day weekday": 0, "day month": 1}
    assert_allclose([coef["day"], coef["day weekday=5"], coef["day month=12"]], [0.01, 3, 2])
    assert_allclose(model.predict({"day": dt.date(2023, 12, 2)}), 10.65 + 3 + 2)

    spring = RereLinearRegression().fit(pd.DataFrame({"day": days[:90].astype(str)}), y[:90])
    assert not any("month" in name for name in spring.term_names_)


def test_penalty_factors_and_warm_starts_follow_the_columns():
    table, y = make_table()
    model = RereLasso(10, penalty_factors=[1, 0, 1, 1], warm_start=True).fit(table, y)
    used = [name for name, w in zip(model.term_names_, model.coef_, strict=True) if w]
    assert used == ["region=north", "region=west"]
    fewer = table.make != "a"
    warm, cold = (m.fit(table[fewer], y[fewer]) for m in (model, clone(model)))
    assert_allclose(warm.coef_, cold.coef_, atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_explain_adds_up_by_column(n_classes):
    table, y = make_table()
    table = with_gaps(table)
    model = RereLogisticRegression().fit(table, np.minimum(y, n_classes - 1))
    shares = model.explain(table)
    assert_allclose(shares.sum(axis=-1), model.decision_function(table), atol=1e-12)
    assert_allclose(shares[..., :-1].mean(axis=0), 0, atol=1e-12)
    shares = shares.reshape(len(y), -1, 5)
    assert_allclose(shares[:, 0, 2], model.coef_[0, 4] * (table.power - table.power.mean()))


@pytest.mark.parametrize("model", [MODELS[0], MODELS[4], MODELS[6]], ids=str)
def test_later_batches_bring_new_levels_and_gaps(model):
    table, counts = make_table()
    table = with_gaps(table).sort_values(["make", "age"])
    table["age"] = table.age.fillna(40) if isinstance(model, RereLinearSVM) else table.age
    y, streamed = target(model, counts[table.index]), clone(model)
    for start in range(0, 600, 100):
        streamed.partial_fit(table[start : start + 100], y[start : start + 100])
    assert_allclose(scores(streamed, table), scores(clone(model).fit(table, y), table), atol=1e-6)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[4]], ids=str)
def test_a_stream_of_numbers_can_meet_its_first_gap(model, rng):
    X, y = rng.normal(size=(300, 3)), rng.integers(0, 2, 300)
    X[250:, 0] = np.nan
    streamed = clone(model).partial_fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    assert_allclose(scores(streamed, X), scores(clone(model).fit(X, y), X), atol=1e-7)


def test_a_stream_that_has_dropped_rows_learns_a_new_level():
    table, counts = make_table(30_000)
    is_late = (table.make == "b").to_numpy()
    model = RereLogisticRegression().partial_fit(table[~is_late], counts[~is_late] > 0)
    model.partial_fit(table[is_late], counts[is_late] > 0)
    whole = RereLogisticRegression().fit(table, counts > 0)
    assert_allclose(model.predict_proba(table), whole.predict_proba(table), atol=0.01)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[4], MODELS[7]], ids=str)
def test_a_file_keeps_the_terms(model, tmp_path):
    table, counts = make_table()
    table, y, model = with_gaps(table), target(model, counts), clone(model)
    getattr(model, "partial_fit", model.fit)(table, y)
    pyml.save(model, tmp_path / "model", include_data=True)
    loaded = pyml.load(tmp_path / "model")
    assert loaded.term_names_ == model.term_names_
    assert_array_equal(scores(loaded, table), scores(model, table))


@pytest.mark.parametrize("model", [MODELS[0], MODELS[4], MODELS[7]], ids=str)
def test_dask_blocks_with_different_levels_give_the_same_fit(model):
    import dask.dataframe as dd

    table, counts = make_table()
    table = with_gaps(table).assign(y=target(model, counts)).sort_values("make", ignore_index=True)
    frame, X = dd.from_pandas(table, npartitions=3), table.drop(columns="y")
    fitted = pyml.distributed.fit(clone(model), frame.drop(columns="y"), frame.y)
    expected = clone(model).fit(X, table.y)
    assert fitted.term_names_ == expected.term_names_
    assert_allclose(fitted.summary().std_error, expected.summary().std_error, rtol=1e-6)
    predicted = pyml.distributed.predict(fitted, frame.drop(columns="y")).compute()
    assert_allclose(predicted, expected.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    "model", [RereRidge(), RereLasso(1e-4), RereLinearSVM(), RereGLM("poisson")], ids=str
)
def test_the_one_hot_matrix_is_never_built(model, rng, monkeypatch):
    def refuse_large(convert):
        return lambda X: convert(X) if X.shape[0] <= n_rows / 2 else pytest.fail("built")

    for name in "toarray", "tocsr":
        monkeypatch.setattr(CodedMatrix, name, refuse_large(getattr(CodedMatrix, name)))
    n_rows = 100_000
    table = pd.DataFrame({"shop": pd.Categorical(rng.integers(0, 5000, n_rows))})
    y = target(model, rng.poisson(1, n_rows))
    assert peak_bytes(lambda: model.fit(table, y)) < 400 * n_rows
    assert len(model.term_names_) >= 4999


def test_terms_and_codes_that_point_outside_are_refused():
    table, y = make_table()
    state = state_of(RereLinearSVM().partial_fit(table, y > 0))
    state.check()
    rows, coding = state.memory.X, state.coding
    damaged = [
        replace(state, coding=None),
        replace(state, coding=replace(coding, indicated=coding.indicated | {1: [0, 1, 3]})),
        replace(state, coding=replace(coding, indicated=coding.indicated | {1: [0, 1]})),
        replace(state, memory=replace(state.memory, X=replace(rows, codes=rows.codes + 9))),
        replace(state, memory=replace(state.memory, X=rows[:5])),
    ]
    for broken in damaged:
        with pytest.raises(ValueError, match=r"terms|wrong type|do not agree"):
            broken.check()
