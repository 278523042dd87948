"""A file holds no rows unless asked, and one of format 1 goes on where it stopped."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyml
from tests.io.specimens import FOLDER

KINDS = [pyml.RerePCA, pyml.RereSVD]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_default_file_holds_little_more_than_the_components(kind, method, rng, tmp_path):
    X, path = rng.normal(size=(40, 500)), tmp_path / "model.pyml"
    model = getattr(kind(2), method)(X)
    pyml.save(model, path)
    assert path.stat().st_size < 4 * X[0].nbytes  # two components, the mean, and the rest
    loaded = pyml.load(path)
    assert_array_equal(loaded.reconstruct(X), model.reconstruct(X))
    with pytest.raises(ValueError, match="include_data=True"):
        loaded.partial_fit(X)
    pyml.save(model, path, include_data=True)
    resumed = pyml.load(path).partial_fit(X[:9] + 1)
    assert_array_equal(resumed.components_, model.partial_fit(X[:9] + 1).components_)


@pytest.mark.parametrize(("kind", "name"), list(zip(KINDS, ["wide-pca", "wide-svd"], strict=True)))
def test_format_1_resumes(kind, name):
    """The files hold the first six of these rows."""
    X, weights = np.sin(np.arange(200.0) ** 2).reshape(10, 20), np.arange(1.0, 11)
    resumed = pyml.load(FOLDER / f"{name}.pyml").partial_fit(X[6:], None, weights[6:])
    whole = kind(2).fit(X, None, weights)
    assert_allclose(resumed.components_, whole.components_, atol=1e-10)
    assert_allclose(resumed.explained_variance_, whole.explained_variance_)


def test_named_columns_and_scores_may_come_in_any_order(rng):
    table = pd.DataFrame(rng.normal(size=(20, 3)), columns=list("abc"))
    model = pyml.RerePCA().set_output(transform="pandas").fit(table[:9])
    model.partial_fit(table[9:][list("cab")].assign(note="text"))
    assert_allclose(model.mean_, table.mean())
    assert_allclose(model.inverse_transform(model.transform(table).iloc[:, ::-1]), table)
