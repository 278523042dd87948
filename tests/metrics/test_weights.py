"""No score depends on the unit of the weights."""

import numpy as np
import pytest

import pyml

SUMS_OF_WEIGHTS = {"confusion_matrix", "support"}


def reports(rng):
    X = rng.normal(size=(80, 3))
    labels, probabilities = np.arange(80) % 3, rng.dirichlet(np.ones(3), 80)
    return {
        "regression": lambda **w: pyml.RegressionMetrics.compute(X[:, 0], X[:, 1], **w),
        "classification": lambda **w: pyml.ClassificationMetrics.compute(
            labels, probabilities.argmax(axis=1), probabilities, **w
        ),
        "clustering": lambda **w: pyml.ClusteringMetrics.compute(X, labels, **w),
        "validation": lambda **w: (
            pyml.CrossValidation.k_fold_cross_validation(pyml.RereRidge(), X, X[:, 0], **w).overall
        ),
    }


@pytest.mark.parametrize("name", ["regression", "classification", "clustering", "validation"])
@pytest.mark.parametrize("factor", [1e-9, 1 / 80, 1e12])
def test_only_the_ratios_matter(rng, name, factor):
    compute, weights = reports(rng)[name], rng.lognormal(size=80) * (np.arange(80) > 4)
    for given, scaled in ((weights, factor * weights), (None, np.full(80, factor))):
        expected, found = vars(compute(sample_weight=given)), vars(compute(sample_weight=scaled))
        for field in expected.keys() - SUMS_OF_WEIGHTS:
            assert found[field] == pytest.approx(expected[field]), field


def test_one_row_has_no_r2():
    assert np.isnan(pyml.RegressionMetrics.compute([1], [2]).r2)
    assert np.isnan(pyml.RegressionMetrics.compute([1, 2], [1, 3], sample_weight=[1, 0]).r2)
