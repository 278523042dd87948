"""The plots of a path draw its numbers."""

import matplotlib as mpl
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyml import RereLasso, RereLogisticRegression, plot


@pytest.fixture
def ax():
    return mpl.figure.Figure().subplots()


def test_losses(ax, rng):
    X = rng.normal(size=(60, 3))
    model = RereLasso("auto").fit(X, X[:, 0] + rng.normal(size=60))
    chosen, curve = plot.penalty_losses(model, ax=ax).lines
    assert_array_equal(curve.get_data(), [model.path_.lambda1, model.path_.loss])
    assert (chosen.get_xdata()[0], ax.get_xlabel()) == (model.lambda1_, "lambda1")
    with pytest.raises(ValueError, match="'auto'"):
        plot.penalty_losses(RereLasso().fit(X, X[:, 0]))


def test_weights_of_one_class(ax, rng):
    X = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", r"_$\b{$", "c"])
    y = np.take(["low", "mid", "high"], np.digitize(X.iloc[:, 1] + rng.normal(size=90), [-1, 1]))
    model = RereLogisticRegression(lambda2="auto", cv=2).fit(X, y)
    plot.penalty_weights(model, label="low", top=1, ax=ax).figure.draw_without_rendering()
    assert_array_equal(ax.lines[-1].get_data(), [model.path_.lambda2, model.path_.coef[:, 1, 1]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [X.columns[1]]
    assert np.isfinite(ax.lines[-2].get_ydata()).sum() == 2 * len(model.path_)
