"""Every method agrees with a plain float64 SVD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from pyml import RerePCA, RereSVD
from pyml.decomposition import _lanczos, _methods

pytestmark = pytest.mark.kernel

METHODS = {"_by_own_precision", "_by_gram", "_by_rows", "_by_iteration"}
CASES = {
    "_by_own_precision, few columns": ((500, 40), np.asarray),
    "_by_own_precision, many columns": ((800, 520), np.asarray),
    "_by_own_precision, few rows": ((40, 600), np.asarray),
    "_by_own_precision, float32": ((700, 60), np.float32),
    "_by_own_precision, float32 rows": ((60, 700), np.float32),
    "_by_own_precision, rounded": ((13_000, 130), np.float32),
    "_by_gram": ((500, 40), sparse.csr_array),
    "_by_rows": ((40, 500), np.asarray),
    "_by_iteration, tall": ((900, 400), sparse.csr_array),
    "_by_iteration, wide": ((200, 9000), sparse.csr_array),
    "_by_iteration, dense": ((400, 350), np.asarray),
    "_by_own_precision, float32 iteration": ((300, 280), np.float32),
}


@pytest.fixture(params=CASES)
def case(request, monkeypatch):
    if request.param.endswith(("dense", "iteration")):  # which only far larger arrays would get
        monkeypatch.setattr(_methods, "_iterates", lambda *_: True)
    return request.param


def decaying(rng, shape):
    X = rng.normal(size=(shape[0], 30)) * 0.8 ** np.arange(30) @ rng.normal(size=(30, shape[1]))
    return (X + 1) * (rng.random(shape) < 0.3)


def reference(X, weights, centred, count):
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
    weights = weights / weights[weights > 0].mean()
    rows = (X - centred * np.average(X, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    _, values, axes = np.linalg.svd(rows, full_matrices=False)
    return values[:count], axes[:count]


@pytest.mark.parametrize("kind", [RerePCA, RereSVD])
def test_against_a_full_svd(case, kind, rng, monkeypatch):
    shape, form = CASES[case]
    X, weights = form(decaying(rng, shape)), rng.integers(0, 3, shape[0])
    is_rough = case.endswith("float32 iteration")
    for other in {"_scatter_for"} if is_rough else METHODS - {case.split(",")[0]}:
        monkeypatch.setattr(_methods, other, lambda *_: None)
    tol = 1e-5 if is_rough else 1e-8
    model = kind(5, tol=tol).fit(X, sample_weight=weights)
    values, axes = reference(X, weights, kind is RerePCA, 5)
    tolerance = 1e-4 if form is np.float32 else 1e-7
    assert_allclose(model.singular_values_, values, rtol=tolerance / 10)
    assert_allclose(np.abs(model.components_ @ axes.T), np.eye(5), atol=tolerance)
    n_rows = np.count_nonzero(weights)
    variances = np.cov(model.transform(X).T, aweights=weights, bias=True).diagonal()
    variances = variances * n_rows / (n_rows - 1)
    assert_allclose(model.explained_variance_, variances, rtol=tolerance)
    serial = kind(5, tol=tol, n_jobs=1).fit(X, sample_weight=weights)
    assert_array_equal(serial.components_, model.components_)


def test_row_order_changes_nothing(case, rng):
    shape, form = CASES[case]
    X = rng.normal(size=shape) * (rng.random(shape) < 0.1)
    forward, backward = (RerePCA(3).fit(form(rows)).components_ for rows in (X, X[::-1]))
    assert_allclose(forward, backward, atol=1e-3 if form is np.float32 else 1e-7)


def test_one_huge_column_does_not_drown_the_others(case, rng):
    shape, form = CASES[case]
    X = decaying(rng, shape)
    X[:, 3] = 1e9 * rng.normal(size=len(X))
    X = form(X)
    values = reference(X, np.ones(shape[0]), True, 4)[0]
    assert_allclose(RerePCA(4).fit(X).singular_values_, values, rtol=1e-5)


def test_svd_far_from_zero(case, rng):
    shape, form = CASES[case]
    X = form(decaying(rng, shape) + (1e3 if form is np.float32 else 1e7))
    values = reference(X, np.ones(shape[0]), False, 4)[0]
    model = RereSVD(4).fit(X)
    assert_allclose(model.singular_values_, values, rtol=1e-5)
    assert model.explained_variance_ratio_.sum() < 1


@pytest.mark.parametrize("rank", [0, 2])
def test_more_components_than_the_rank(case, rank, rng):
    shape, form = CASES[case]
    X = rng.integers(-3, 4, (shape[0], rank)) @ rng.integers(-3, 4, (rank, shape[1]))
    model = RerePCA(5).fit(form(X.astype(float)))
    assert_allclose(model.components_ @ model.components_.T, np.eye(5), atol=1e-9)
    assert_allclose(model.explained_variance_ratio_[:rank].sum(), rank > 0)
    assert_allclose(model.explained_variance_ratio_[rank:], 0, atol=1e-20)


def test_iteration_finds_every_copy_of_a_singular_value(rng):
    values = np.r_[np.full(20, 3.0), np.linspace(2, 1, 780)]
    found = RereSVD(25).fit(sparse.diags(values)).singular_values_
    assert_allclose(found, values[:25], rtol=1e-6)


def test_iteration_warns_when_it_runs_out(rng, monkeypatch):
    monkeypatch.setattr(_lanczos, "MAX_STEPS", 4)
    with pytest.warns(ConvergenceWarning, match="did not reach"):
        RereSVD(3).fit(sparse.diags(np.linspace(2, 1, 800)))


@pytest.mark.usefixtures("simd_level")
def test_float32_scores(rng):
    X = (rng.normal(size=(101, 37)) + 1e3).astype(np.float32)
    model = RerePCA(19).fit(X)
    scores = model.transform(X)
    assert scores.dtype == np.float32
    assert_allclose(scores, model.transform(X.astype(float)), atol=1e-5)
    assert_array_equal(model.transform(np.asfortranarray(X[5:12])), scores[5:12])


@pytest.mark.parametrize("shape", [(9000, 130), (600, 20), (30, 600)])
@pytest.mark.parametrize("trouble", ["wild value", "near copies", "tiny", "huge", "sorted"])
def test_float32_sums_give_way_where_they_would_show(rng, shape, trouble):
    X = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    X += rng.normal(size=shape) * (1e-3 if trouble == "near copies" else 1)
    X[5, 1] += 1e7 * (trouble == "wild value")
    X[len(X) // 8 :] += 1e3 * (trouble == "sorted")
    X = (X * {"tiny": 1e-22, "huge": 1e20}.get(trouble, 1)).astype(np.float32)
    values = reference(X, np.ones(len(X)), True, None)[0]
    model = RerePCA(4).fit(X)
    assert_allclose(model.singular_values_, values[:4], rtol=2e-5)
    assert_allclose(model.noise_variance_, np.mean(values[4:] ** 2) / (len(X) - 1), rtol=1e-4)


@pytest.mark.parametrize("goal", [10, 0.9])
def test_iteration_on_a_large_gram_matrix(rng, goal):
    X = decaying(rng, (700, 400))
    model = RerePCA(goal).fit(X)
    values, axes = reference(X, np.ones(700), True, model.n_components_)
    assert_allclose(model.singular_values_, values, rtol=1e-12)
    assert_allclose(np.abs(np.sum(model.components_ * axes, axis=1)), 1, rtol=1e-12)


def test_iteration_on_a_gram_matrix_stops_at_its_rounding(rng):
    X = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 400))
    assert_allclose(RerePCA(5).fit(X).explained_variance_ratio_[2:], 0, atol=1e-25)
