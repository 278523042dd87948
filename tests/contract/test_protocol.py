"""Every public estimator follows scikit-learn's protocol."""

import inspect

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_estimator

import pyml
from tests.contract.members import MEMBERS

EXACT_WEIGHT_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "rows are sampled or counted"
    for kind in ("dense", "sparse")
}


def test_every_public_estimator_is_a_member():
    public = (getattr(pyml, name) for name in pyml.__all__)
    estimators = {
        item for item in public if inspect.isclass(item) and issubclass(item, BaseEstimator)
    }
    assert estimators == {type(member.prototype) for member in MEMBERS}


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(member):
    expected = EXACT_WEIGHT_CHECKS if member.samples_rows or member.counts_rows else None
    results = check_estimator(member.new(), expected_failed_checks=expected, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}
