"""Under onnxruntime, each family predicts what it predicts in pyml."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import pyml
from pyml.linear._families import FAMILIES
from pyml.tree._features import ColumnPair, DerivedFeatures, LevelLookup, LinearTerm
from pyml.tree._model.trees import COLUMN_SHIFT, LEAF
from tests.export.serving import Served, assert_same
from tests.io.specimens import FOLDER, LATEST, NUMBERS, SPECIMENS

PLAIN = {"n_estimators": 12, "learning_rate": 0.3}
UNEXPORTED = {"RereTSNE", "RereUMAP", "HDBSCANClustering", "LocalOutlierFactor"}
STORED = [
    path
    for folder in (FOLDER, LATEST)
    for path in sorted(folder.glob("*.pyml"))
    if path.stem in SPECIMENS.keys() - UNEXPORTED
]


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereLinearRegression(),
        pyml.RereLinearRegression(fit_intercept=False),
        pyml.RereLasso(0.05),
        pyml.RereRidge(),
        pyml.RereRandomForestRegressor(10),
        pyml.RereXGboostRegressor(**PLAIN),
        pyml.TableEncoder(),
        pyml.TableEncoder(drop="first", rescale=True, max_categories=3),
    ],
    ids=repr,
)
def test_one_target_and_several(model, table, target, new_rows):
    assert_same(clone(model).fit(table, target), new_rows)
    assert_same(clone(model).fit(table, np.c_[target, target**2]), new_rows)


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereLogisticRegression(0, 0.01),
        pyml.RereLinearSVM(0.01),
        pyml.RereRandomForest(25),
        pyml.RereRandomForest(25, calibrated=True, min_samples_leaf=4),
        pyml.RereRandomForest(4, voting="hard"),
        pyml.RereRandomForest(3, min_samples_leaf=2),  # shares such as 1/3 tie but for rounding
        pyml.RereXGboost(**PLAIN),
    ],
    ids=repr,
)
def test_classifiers(model, table, labels, new_rows):
    served = assert_same(clone(model).fit(table, labels), new_rows)
    assert served.metadata["classes"] == sorted(set(labels))


@pytest.mark.parametrize("classes", [[False, True], [-5, 2**60], np.uint8([1, 9]), [1.0, 3.0]])
def test_labels_keep_their_kind(classes):
    y = np.take(classes, NUMBERS["a"] > 2)
    label = assert_same(pyml.RereRandomForest(2).fit(NUMBERS, y), NUMBERS)(NUMBERS)["label"]
    assert type(label[0].item()) is type(y[0].item())


def test_many_classes_take_several_groups_of_trees(rng):
    X, y = rng.normal(size=(900, 3)), np.arange(900) % 150
    assert_same(pyml.RereRandomForest(8, min_samples_leaf=3).fit(X, y), X + 0.1)
    targets = X @ rng.normal(size=(3, 150))
    assert_same(pyml.RereRandomForestRegressor(8, max_depth=3).fit(X, targets), X + 0.1)


@pytest.mark.parametrize(
    ("family", "link"), [(name, link) for name, kind in FAMILIES.items() for link in kind.links]
)
def test_glms(family, link, rng):
    X = rng.random((200, 2))
    y = rng.poisson(20 + 5 * X[:, 0]) if family != "binomial" else rng.random(200) < X[:, 0]
    model = pyml.RereGLM(family, link=link).fit(X, y)
    known = {"exposure": rng.random(200) * (X[:, 0] > 0.1)} if link == "log" else {}
    assert_same(model, X, offset=rng.normal(size=200), **known)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_small_probabilities_keep_their_digits(link, rng):
    model = pyml.RereGLM("binomial", link=link).fit(rng.random((50, 1)), np.arange(50) % 2)
    X, offset = np.zeros((2003, 1)), np.append(np.linspace(-35, 10, 2001), [-1e200, 1e200])
    predictions = Served(model, offset=True)(X, offset=offset)["prediction"]
    assert_allclose(predictions, model.predict(X, offset=offset), rtol=1e-11)


@pytest.mark.parametrize(
    "loss", ["absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"]
)
def test_boosting_losses(loss, table, target, rng):
    model = pyml.RereXGboostRegressor(loss=loss, **PLAIN).fit(table, target)
    known = {"exposure": target / 3} if loss in ("poisson", "gamma", "tweedie") else {}
    assert_same(model, table, offset=rng.normal(size=len(table)), **known)


def test_quantiles_do_not_cross(table, target, rng):
    model = pyml.RereXGboostRegressor(loss="quantile", quantile=[0.5, 0.9, 0.1], **PLAIN)
    assert_same(model.fit(table, target), table, offset=rng.normal(0, 5, (len(table), 3)))


def test_default_boosters(table, target, labels, new_rows, rng):
    model = pyml.RereXGboost().fit(table, labels)
    shape = model.decision_function(new_rows).shape
    assert_same(model, new_rows, offset=rng.normal(size=shape))


def test_every_derived_feature(rng):
    """Whether a fit picks them is left to chance, so they take the place of plain columns."""
    X = pd.DataFrame({"p": rng.choice(list("abc"), 300), "q": rng.choice(list("de"), 300)})
    X = X.join(pd.DataFrame(rng.integers(-3, 4, (300, 7)) / 10).add_prefix("n"))
    model = pyml.RereXGboostRegressor(**PLAIN).fit(X, X.iloc[:, 2:].sum(axis=1))
    lookups = (
        LevelLookup(0, rng.normal(0, 0.2, 3), "mean"),
        LevelLookup(0, rng.normal(0, 0.2, 7), "mean", partner=1, width=2),
    )
    pairs = tuple(
        ColumnPair((2, 3), operation, (0.1, 0.0), (1.0, -2.0))
        for operation in ("sum", "product", "ratio")
    )
    effects = rng.normal(size=(3, 2, 1))
    linear = LinearTerm(np.intp([2, 3]), np.ones(2), np.full(2, 0.5), *effects, {1: effects[:, 0]})
    nodes = model._state.trees.nodes.copy()
    is_moved = (nodes["rule"] != LEAF) & (nodes["rule"] >> COLUMN_SHIFT >= 4)
    nodes["rule"][is_moved] += 5 << COLUMN_SHIFT
    trees = replace(model._state.trees, nodes=nodes, n_columns=14)
    assert trees.used_columns()[9:].all()
    model._state = replace(
        model._state, trees=trees, derived=DerivedFeatures(lookups, pairs, linear)
    )
    X.loc[:3, "n0"], X.loc[4:8, "p"] = [np.inf, -np.inf, 1e300, 1e-300], "unseen"
    assert_same(model, X.mask(rng.random(X.shape) < 0.1))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("origin", "step"), [(1.7e9, 1), (0, 1e-30), (1, 2**-23), (1, 2**-52)])
def test_values_on_and_beside_thresholds(origin, step, dtype, rng):
    X = (origin + step * rng.integers(0, 500, (200, 1))).astype(dtype)
    model = pyml.RereRandomForestRegressor(3).fit(X, rng.normal(size=200))
    cuts = np.concatenate([tree.threshold for tree in model.trees_]).astype(dtype)
    beside = [np.nextafter(cuts, dtype(end)) for end in (-np.inf, np.inf)]
    assert_same(model, np.concatenate([cuts, *beside, dtype([-np.inf, np.inf])])[:, None])


def test_trees_of_one_leaf(rng):
    X, y = rng.random((30, 2)), np.arange(30) == 0
    model = pyml.RereRandomForest(12).fit(X, y)
    assert 0 < sum(tree.depth == 0 for tree in model.trees_) < 12
    assert_same(model, X)
    assert_same(pyml.RereRandomForestRegressor(2).fit([["a"], ["b"]], [4, 4]), np.array([["a"]]))


def test_a_root_with_one_leaf_and_one_split():
    """In the second tree, that leaf and that split have the same number."""
    X = np.arange(3.0)[:, None]
    for y in [0, 1, 9], [9, 1, 0]:
        assert_same(pyml.RereRandomForestRegressor(3, bootstrap=False).fit(X, y), X)


@pytest.mark.parametrize("n_levels", [4, 40, 700])
def test_deep_trees_of_categories(n_levels, rng):
    X = pd.DataFrame(rng.integers(0, n_levels, (3000, 6))).add_prefix("c").astype("category")
    with_gaps = X.mask(rng.random(X.shape) < 0.05)
    for model in pyml.RereRandomForestRegressor(3), pyml.RereRandomForest(3):
        assert_same(model.fit(X[:2000], rng.integers(0, 5, 2000)), with_gaps)


@pytest.mark.parametrize("strategy", list(pyml.EnsembleStrategy))
def test_ensembles(strategy, table, target, labels, new_rows):
    members = [
        pyml.RereRandomForest(6),
        pyml.RereLinearSVM(0.1),
        make_pipeline(pyml.TableEncoder(rescale=True), pyml.RereLogisticRegression(0, 0.1)),
    ]
    model = pyml.EnsembleClassifier(strategy, estimators=members, cv=2)
    assert_same(model.fit(table, labels), new_rows)


@pytest.mark.parametrize("strategy", list(pyml.EnsembleStrategy))
def test_ensembles_of_regressors(strategy, table, target, new_rows):
    small = {"forest__n_estimators": 5, "boosting__n_estimators": 9, "boosting__learning_rate": 0.3}
    model = pyml.EnsembleRegressor(strategy, member_parameters=small, cv=2).fit(table, target)
    assert_same(model, new_rows.assign(size=new_rows["size"] ** 9))  # past the linear limits


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "model",
    [
        pyml.ZScoreScaler(),
        pyml.MeanRangeScaler(),
        pyml.RerePCA(3, whiten=True),
        pyml.RereSVD(2),
        pyml.KMeansPlusPlus(150),
        pyml.KMeansPlusPlus(3, metric="cosine"),
        pyml.GMMClustering(2),
        pyml.MixtureOutlierDetector(3, contamination=0.105),
        *(
            pyml.GaussianMixtureModel(3, covariance_type=kind)
            for kind in ("full", "tied", "diag", "spherical")
        ),
        pyml.RereLinearRegression(),
    ],
    ids=repr,
)
def test_models_of_numbers(model, dtype, rng):
    X = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5)) + 9 * rng.integers(0, 3, (300, 1))
    is_cosine = getattr(model, "metric", None) == "cosine"
    X[:, 0] += 1.7e9 if dtype is np.float64 and not is_cosine else 0
    model = clone(model).fit(X.astype(dtype), X[:, 1])
    X[0] *= not is_cosine
    served = assert_same(model, X.astype(dtype), 1e-6)
    assert list(served.types) == ["X"]


def test_a_tie_between_centres_goes_to_the_first():
    X = 1.7e9 + np.array([[0.0], [2.0], [4.0], [-1.7e9]])
    assert_same(pyml.KMeansPlusPlus(4).fit(X), 1.7e9 + np.arange(5.0)[:, None])


@pytest.mark.parametrize("model", [pyml.KMeansPlusPlus(2), pyml.GaussianMixtureModel(2)], ids=repr)
def test_a_row_that_is_not_finite_is_in_no_cluster(model):
    served = Served(clone(model).fit(NUMBERS.to_numpy()))
    assert served([[1, np.nan, 1], [np.inf, 1, 1]])["label"].tolist() == [-1, -1]


def test_a_model_of_sparse_rows_takes_dense_ones(rng):
    X = sparse.random(100, 3000, 0.01, "csr", random_state=0)
    for model in pyml.RereRidge(), pyml.RereSVD(2), pyml.RereRandomForestRegressor(2):
        assert_same(model.fit(X, rng.normal(size=100)), X[:5].toarray())


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_models(path):
    X = SPECIMENS[path.stem][1]
    assert_same(pyml.load(path), X.assign(a=X["a"] + 0.3))
