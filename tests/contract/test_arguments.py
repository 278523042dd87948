"""An argument acts or raises, and another library's name for it leads to pyml's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import pyml
from tests.contract.members import respond


@pytest.mark.parametrize(
    ("cls", "foreign", "own"),
    [
        (pyml.RereRidge, "alpha", "lambda2"),
        (pyml.RereLasso, "alpha", "lambda1"),
        (pyml.RereLogisticRegression, "C", r"lambda2.*1 / \(C \* n_rows\)"),
        (pyml.RereXGboost, "num_leaves", "max_leaves"),
        (pyml.RereXGboost, "objective", "loss"),
        (pyml.RereXGboost, "scale_pos_weight", "class_weight"),
        (pyml.RereXGboostRegressor, "max_iter", "n_estimators"),
        (pyml.RereRandomForest, "n_estimator", "n_estimators"),
        (pyml.RereTSNE, "n_iter", "max_iter"),
        (pyml.EnsembleClassifier, "voting", "strategy"),
    ],
)
def test_foreign_names(cls, foreign, own):
    with pytest.raises(TypeError, match=f"{cls.__name__} has no parameter '{foreign}'.*{own}"):
        cls(**{foreign: 1})
    with pytest.raises(ValueError, match=f"'{foreign}'.*{own}"):
        cls().set_params(**{foreign: 1})


def test_unknown_arguments_raise(member):
    X, y = member.data(40)
    with pytest.raises(TypeError, match="nonsense"):
        type(member.prototype)(nonsense=3)
    for method in "fit", "fit_transform", "fit_predict", "partial_fit":
        if hasattr(member.prototype, method):
            with pytest.raises(TypeError, match="nonsense"):
                getattr(member.new(), method)(X, y, nonsense=3)
    if member.is_map:
        with pytest.raises(TypeError, match="sample_weight"):
            member.new().fit_transform(X, sample_weight=np.ones(40))


def test_a_negative_verbose_is_silent(member, capsys):
    if "verbose" not in member.prototype.get_params():
        pytest.skip("it never prints")
    member.output(*member.data(), verbose=-1)
    assert capsys.readouterr() == ("", "")


def test_weights_reach_every_step_under_metadata_routing(member, rng):
    X, y = member.data()
    weights = rng.lognormal(size=len(X))
    scaled = pyml.ZScoreScaler().fit_transform(X, sample_weight=weights)
    expected = member.output(scaled, y, weights)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(pyml.ZScoreScaler(), member.new())
        assert_allclose(respond(pipeline.fit(X, y, sample_weight=weights), X), expected)


def test_weighted_cross_validation_of_a_pipeline_under_metadata_routing(rng):
    X, weights = rng.normal(size=(90, 3)), rng.lognormal(size=90)
    pipeline = make_pipeline(pyml.ZScoreScaler(), pyml.RereRidge())

    def scores():
        validate = pyml.CrossValidation.k_fold_cross_validation
        return validate(clone(pipeline), X, X[:, 0] ** 3, sample_weight=weights).scores

    with config_context(enable_metadata_routing=True):
        routed = scores()
    assert_allclose(routed, scores())
