"""What the file of a linear model holds, and what it leaves out."""

import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyml
from pyml import RereLinearRegression, RereLinearSVM, RereLogisticRegression, RereRidge
from tests.io.specimens import FOLDER


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pyml"


def stored_numbers(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return sum(np.load(archive.open(name)).size for name in names)


def test_a_ridge_is_about_the_size_of_its_weights_and_means(path, rng):
    model = RereRidge().fit(rng.normal(size=(1010, 1000)), rng.normal(size=1010))
    pyml.save(model, path)
    assert path.stat().st_size < 2 * model.coef_.nbytes + 3000


@pytest.mark.parametrize("model", [RereLinearRegression(), RereLogisticRegression()], ids=str)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_summary_needs_only_a_few_numbers_for_each_term(model, is_weighted, path, rng):
    X, y = rng.normal(size=(300, 20)), rng.integers(0, 2, 300)
    model.fit(X, y, rng.uniform(1, 5, 300) if is_weighted else None)
    pyml.save(model, path)
    assert stored_numbers(path) < 5 * 21  # a Gram matrix would show a row with its own flag
    loaded = pyml.load(path)
    for weights in "relative", "counts":
        assert_array_equal(*(m.summary(weights=weights).p_value for m in (loaded, model)))
    with pytest.raises(ValueError, match="include_data=True"):
        loaded.partial_fit(X, y)

    pyml.save(model, path, include_data=True)
    assert_array_equal(*(m.partial_fit(X[:9], y[:9]).coef_ for m in (pyml.load(path), model)))


def test_a_file_keeps_the_reason_for_having_no_summary(path, rng):
    pyml.save(RereLinearRegression().fit(rng.normal(size=(9, 2))[:, [0, 1, 0]], range(9)), path)
    with pytest.raises(ValueError, match="Column 2 of X is constant or a combination"):
        pyml.load(path).summary()


def test_the_steps_of_a_descent_are_left_out(path, rng):
    model = RereRidge(solver="gd").fit(rng.normal(size=(30, 3)), rng.normal(size=30))
    pyml.save(model, path)
    history = pyml.load(path).history_
    assert_array_equal(history.loss, model.history_.loss)
    assert history.weights is None


def test_kept_rows_make_save_ask(path, rng):
    X = rng.normal(size=(50, 3))
    model = RereLinearSVM().partial_fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="include_data"):
        pyml.save(model, path)
    pyml.save(model, path, include_data=False)
    assert stored_numbers(path) == 3 + 3 + 1 + 2  # weights, means, intercept and classes
    assert_array_equal(pyml.load(path).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("name", "expected"), json.loads((FOLDER / "linear.json").read_text()).items()
)
def test_files_of_format_1_open_whole(name, expected):
    """Each was fitted to the first 40 rows. `expected` holds what release 0.1 then gave."""
    i = np.arange(40, 60)
    X = np.column_stack([i * 7 % 11 / 2, i * 5 % 13 - 4.0, i % 4 / 8])
    target = X[:, 0] + i % 3 * 3 + i % 7
    labels = np.digitize(target + i * 11 % 8, [9, 14])
    y = {
        "counted-regression": target,
        "online-regression": np.column_stack([target, i % 5]),
        "online-sparse": labels > 0,
    }.get(name, labels)

    model = pyml.load(FOLDER / f"{name}.pyml")
    assert_array_equal(model.coef_, expected["coef"])
    if "std_error" in expected:
        summary = model.summary()
        assert_allclose(summary.std_error, expected["std_error"])
        assert_allclose(summary.p_value, expected["p_value"])
    assert_allclose(model.partial_fit(X, y).coef_, expected["resumed"], atol=1e-7)
