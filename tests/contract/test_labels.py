"""Every classifier takes labels as users have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from tests.contract.members import MEMBERS, respond

WORDS = np.array(["no", "yes", "maybe"])


@pytest.fixture(params=[member for member in MEMBERS if is_classifier(member.prototype)], ids=str)
def member(request):
    return request.param


@pytest.mark.kernel
@pytest.mark.parametrize(
    "spell",
    [
        lambda y: WORDS[y],
        lambda y: WORDS[y].tolist(),
        lambda y: WORDS[y].astype("S"),
        lambda y: pd.Series(WORDS[y], dtype="category"),
        lambda y: pl.Series(WORDS[y]),
        lambda y: np.array([0, 2, 5], np.int8)[y],
        lambda y: np.array([2**62 + 1, 2**62, -7])[y],
        lambda y: np.array([0.0, -1.0, 3.0])[y],
    ],
)
def test_labels_come_back_as_given(member, spell):
    X, y = member.data()
    labels = np.asarray(spell(y))
    classes, codes = np.unique(labels, return_inverse=True)
    model = member.new().fit(X, spell(y))
    assert_array_equal(model.classes_, classes)
    assert_array_equal(model.predict(X), classes[member.new().fit(X, codes).predict(X)])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a", None], "no label.*row 1"),
        (["a", np.nan], "NaN.*row 1"),
        (["a", 1], "mixes text and numbers"),
        ([0.5, 1], "continuous"),
    ],
)
def test_bad_labels(member, labels, cause):
    with pytest.raises(ValueError, match=cause):
        member.new().fit(member.data()[0], labels * 100)


def test_lookalike_labels_warn(member):
    X, y = member.data()
    with pytest.warns(UserWarning, match=r"\['Setosa', 'setosa '\]"):
        member.new().fit(X, np.array(["Setosa", "setosa ", "other"])[y])


def test_class_weights_are_sample_weights(member):
    X, y = member.data()
    if "class_weight" not in member.prototype.get_params():
        pytest.skip("its members take the class weights")
    by_class = member.new(class_weight={"yes": 3}).fit(X, WORDS[y])
    assert_allclose(respond(by_class, X), member.output(X, WORDS[y], np.where(y == 1, 3, 1)))
    with pytest.raises(ValueError, match="class_weight names"):
        member.new(class_weight={"Yes": 3}).fit(X, WORDS[y])


def test_a_class_of_weight_zero_is_dropped(member):
    X, y = member.data()
    assert member.new().fit(X, y, sample_weight=y != 1).classes_.tolist() == [0, 2]
