"""Where the sample for the bins holds every row, a forest on blocks is the one grown in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyml
from tests.distributed.support import (
    N_ROWS,
    assert_close,
    awkward_weights,
    both_fits,
    classification,
    regression,
)


def two_targets():
    X, y = regression()
    return X, np.column_stack([y, X[:, 2] ** 2])


@pytest.mark.parametrize(
    ("model", "data", "weights", "outputs"),
    [
        (pyml.RereRandomForest(20), classification(), awkward_weights(), "oob_decision_function_"),
        (pyml.RereRandomForestRegressor(9), regression(), None, "oob_prediction_"),
        (pyml.RereRandomForestRegressor(9), two_targets(), awkward_weights(), "oob_prediction_"),
    ],
    ids=["classes", "one target", "two targets"],
)
def test_the_same_forest(scheduler, model, data, weights, outputs):
    X, y = data
    X[::7, 0] = X[-1, 1] = np.nan
    fits = both_fits(model, X, y, weights)
    assert_array_equal(*(fit.predict(X) for fit in fits))
    doubts = "predict_set" if hasattr(model, "predict_set") else "predict_interval"
    assert_array_equal(*(getattr(fit, doubts)(X) for fit in fits))
    assert_close(*fits, f"oob_score_ impurity_decrease_ {outputs}", 0)
    assert_array_equal(*(fit.oob_permutation_importances(X, y, weights) for fit in fits))


@pytest.mark.parametrize("sample_size", [None, 100])
def test_flags_that_dask_turns_into_text_and_dates(sample_size):
    flags = np.resize(np.array([True, False, None, True]), N_ROWS)
    X = pd.DataFrame({"flag": flags, "day": pd.date_range("2020", periods=N_ROWS)})
    y = np.resize([3.0, 0, -5, 3], N_ROWS) + (X["day"].dt.day_of_week > 4)
    model = pyml.RereRandomForestRegressor(5)
    pyml.distributed.fit(model, dd.from_pandas(X, 3), y, sample_size=sample_size)
    assert model.score(X, y) > 0.999
    assert np.ptp(model.predict_interval(X, 0.5), axis=1).max() < 0.1
