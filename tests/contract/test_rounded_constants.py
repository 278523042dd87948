"""A column that is constant but for rounding counts as constant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyml


@pytest.mark.parametrize("size", [1, 1e6])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (pyml.RereLinearRegression, "predict"),
        (pyml.RereGLM, "predict"),
        (pyml.RereLogisticRegression, "decision_function"),
        (pyml.GaussianMixtureModel, "score_samples"),
    ],
)
def test_the_last_bits_of_a_constant_change_no_answer(estimator, method, size, rng):
    x = rng.normal(size=300)
    y, blurred = x + rng.normal(size=300) > 0, rng.choice([0.3, np.nextafter(0.3, 1)], 300)
    answers = [
        getattr(estimator().fit(np.c_[x, size * column], y), method)([[1, 0.31 * size]])
        for column in (blurred, np.full(300, 0.3))
    ]
    assert_allclose(*answers, rtol=1e-5)
