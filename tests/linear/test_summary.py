import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from pyml import RereLinearRegression, RereLogisticRegression, RereRidge
from pyml.datasets import load_concrete, load_iris
from tests.linear.test_classifiers import problem


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_against_statsmodels(fit_intercept, rng):
    X, y = load_concrete(return_X_y=True, as_frame=True)
    counts = rng.integers(0, 3, len(X))
    model = RereLinearRegression(fit_intercept=fit_intercept).fit(X, y, counts)
    summary = model.summary(0.9, weights="counts")
    rows = X.index.repeat(counts)
    peer = sm.OLS(y[rows], sm.add_constant(X.loc[rows]) if fit_intercept else X.loc[rows]).fit()

    assert summary.names == ["intercept"] * fit_intercept + list(X.columns)
    assert summary.df_residual == peer.df_resid
    assert_allclose(
        [
            summary.coef,
            summary.std_error,
            summary.statistic,
            summary.p_value,
            summary.lower,
            summary.upper,
        ],
        [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int(0.1).T.to_numpy()],
        rtol=1e-7,
    )
    assert summary.facts["adjusted R2"] == pytest.approx(peer.rsquared_adj)
    assert str(summary).splitlines()[0].split() == ["coef", "std", "error", "t", "p", "5%", "95%"]


def test_one_target_of_several(rng):
    X, Y = rng.normal(size=(30, 2)), rng.normal(size=(30, 2))
    alone = RereLinearRegression().fit(X, Y[:, 1]).summary()
    assert_allclose(RereLinearRegression().fit(X, Y).summary(target=1).upper, alone.upper)


def test_refusals(rng):
    X, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    with pytest.raises(ValueError, match="no penalty"):
        RereRidge().fit(X, y).summary()
    with pytest.raises(ValueError, match="positive degrees of freedom"):
        RereLinearRegression().fit(X, y, np.full(30, 1 / 30)).summary(weights="counts")
    with pytest.raises(ValueError, match="Column 2 of X is constant or a combination"):
        RereLinearRegression().fit(X[:, [0, 1, 0]], y).summary()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_logistic_against_statsmodels(n_classes, fit_intercept, rng):
    X, y, counts = problem(rng, 500, 5, n_classes)
    X += 3
    model = RereLogisticRegression(fit_intercept=fit_intercept, tol=1e-10).fit(X, y, counts)
    A = (sm.add_constant(X) if fit_intercept else X).repeat(counts, axis=0)
    peer = sm.MNLogit(y.repeat(counts), A).fit(disp=0)
    for rows in {}, {"X": X, "y": y, "sample_weight": counts}:
        summary = model.summary(weights="counts", **rows)
        expected = [table.T.ravel() for table in (peer.params, peer.bse, peer.pvalues)]
        assert_allclose([summary.coef, summary.std_error, summary.p_value], expected, rtol=1e-5)
        assert summary.facts["AIC"] == pytest.approx(peer.aic)


def test_logistic_refusals(rng):
    with pytest.raises(ValueError, match=r"separat"):
        RereLogisticRegression().fit(*load_iris(return_X_y=True)).summary()
    X, y, _ = problem(rng, 100, 5, 2)
    with pytest.raises(ValueError, match="Column 5 of X is constant"):
        RereLogisticRegression().fit(X[:, [0, 1, 2, 3, 4, 0]], y).summary()
    with pytest.raises(ValueError, match=r"summary\(X=X, y=y\)"):
        RereLogisticRegression().partial_fit(X, y).summary()


def test_nearly_equal_columns_keep_their_errors(rng):
    start, duration = 1.7e9 + rng.uniform(0, 3e7, 2000), rng.normal(10, 3, 2000)
    y = duration + 2 * rng.logistic(size=2000) > 10
    by_end, by_duration = (
        RereLogisticRegression().fit(np.column_stack([start, second]), y).summary().std_error[-1]
        for second in (start + duration, duration)
    )
    assert by_end == pytest.approx(by_duration, rel=1e-5)
