"""The estimators under contract, and what the shared tests need to know of each."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

import pyml

TREE_MODELS = (
    pyml.RereXGboost,
    pyml.RereXGboostRegressor,
    pyml.RereRandomForest,
    pyml.RereRandomForestRegressor,
)


@dataclass(frozen=True)
class Member:
    prototype: object
    scale_free: bool = True  # rescaling the columns leaves the output as it was
    shift_free: bool = True
    samples_rows: bool = False
    counts_rows: bool = False  # so a weight of 2 is not the same as two rows
    needs_rows: bool = False  # works from neighbours: it takes no weights, and keeps its rows
    is_map: bool = False  # turns a rounding error into another picture
    tolerance: float = 1e-6

    def __str__(self):
        return re.sub(r"member_parameters={.*}", "small", " ".join(repr(self.prototype).split()))

    @property
    def takes_nan(self):
        """Then it takes text and dates as well."""
        return get_tags(self.prototype).input_tags.allow_nan

    @property
    def takes_infinity(self):
        return isinstance(self.prototype, TREE_MODELS)

    def new(self, **parameters):
        return clone(self.prototype).set_params(**parameters)

    def data(self, n_rows=200, n_columns=5):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_rows, n_columns))
        y = X @ rng.normal(size=n_columns) + 2 * rng.normal(size=n_rows)
        return X, np.digitize(y, [-1, 1]) if is_classifier(self.prototype) else y

    def output(self, X, y, sample_weight=None, *, at=None, **parameters):
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if weights and self.needs_rows:
            pytest.skip("weights have no meaning among neighbours")
        model = self.new(**parameters).fit(X, y, **weights)
        return respond(model, X if at is None else at)


def respond(model, X):
    """The most detailed numeric output that a fitted model has."""
    methods = ("predict_proba", "decision_function", "transform", "predict")
    output = getattr(model, next(name for name in methods if hasattr(model, name)))(X)
    return output.toarray() if sparse.issparse(output) else output


# The default boosters have their own entries.
SMALL = {
    "member_parameters": {
        "forest__n_estimators": 20,
        "boosting__n_estimators": 10,
        "boosting__learning_rate": 0.3,
    }
}

MEMBERS = [
    Member(pyml.RereLinearRegression()),
    Member(pyml.RereLinearRegression(solver="lbfgs", tol=1e-11)),
    Member(pyml.RereLinearRegression(0.01, 0.1, solver="gd", tol=1e-11), scale_free=False),
    Member(pyml.RereLasso(), scale_free=False),
    Member(pyml.RereRidge(), scale_free=False),
    Member(pyml.RereLogisticRegression()),
    Member(pyml.RereLogisticRegression(0.01, 0.01, tol=1e-10), scale_free=False),
    Member(pyml.RereLinearSVM(), scale_free=False),
    Member(pyml.RereGLM()),
    Member(pyml.RereLasso("auto"), scale_free=False, samples_rows=True),
    Member(pyml.RereXGboost(), samples_rows=True),
    Member(pyml.RereXGboostRegressor(), samples_rows=True),
    Member(pyml.RereXGboost(20, learning_rate=0.1), counts_rows=True),
    Member(pyml.RereXGboostRegressor(20, learning_rate=0.1), counts_rows=True),
    Member(pyml.RereRandomForest(20), samples_rows=True),
    Member(pyml.RereRandomForestRegressor(20), samples_rows=True),
    Member(pyml.EnsembleClassifier("stacking", **SMALL), samples_rows=True),
    Member(pyml.EnsembleRegressor(**SMALL), samples_rows=True),
    Member(pyml.TableEncoder(rescale=True), shift_free=False),
    Member(pyml.KMeansPlusPlus(3), scale_free=False, samples_rows=True),
    Member(pyml.GaussianMixtureModel(2), scale_free=False, samples_rows=True),
    Member(pyml.GMMClustering(3, covariance_type="diag"), scale_free=False, samples_rows=True),
    Member(pyml.HDBSCANClustering(), scale_free=False, needs_rows=True),
    Member(
        pyml.HDBSCANClustering(4, 2, allow_single_cluster=False, algorithm="graph"),
        scale_free=False,
        needs_rows=True,
    ),
    Member(pyml.RerePCA(0.7, whiten=True), scale_free=False, counts_rows=True),
    Member(pyml.RerePCA(1), scale_free=False),
    Member(pyml.RereSVD(1), scale_free=False, shift_free=False, tolerance=1e-5),
    Member(
        pyml.RereTSNE(perplexity=5, max_iter=20), scale_free=False, needs_rows=True, is_map=True
    ),
    Member(pyml.RereUMAP(n_epochs=20), scale_free=False, needs_rows=True, is_map=True),
    Member(pyml.LocalOutlierFactor(5), scale_free=False, needs_rows=True, tolerance=1e-5),
    Member(pyml.MixtureOutlierDetector(2), scale_free=False, samples_rows=True),
    Member(pyml.MeanRangeScaler()),
    Member(pyml.ZScoreScaler()),
]
