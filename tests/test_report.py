"""In a notebook a report shows what it prints, and users' text stays text."""

from xml.etree import ElementTree

import pandas as pd
import pytest

import pyml

MARKUP = "<script>alert('&')</script>"
X, Y = pd.DataFrame({MARKUP: [0, 1, 2, 3, 4, 6]}), [1, 2, 2, 4, 5, 5]
REPORTS = [
    pyml.ClassificationMetrics.compute([MARKUP, "b"], ["b", "b"]),
    pyml.RegressionMetrics.compute(Y, X),
    pyml.ClusteringMetrics.compute(X, [0, 0, 0, 1, 1, 1]),
    pyml.RereLinearRegression().fit(X, Y).summary(),
    pyml.RereLinearRegression(solver="gd").fit(X, Y).history_,
    pyml.CrossValidation.k_fold_cross_validation(pyml.RereRidge(), X, Y, 2),
]


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: type(report).__name__)
def test_notebook_tables(report):
    page = ElementTree.fromstring(report._repr_html_())
    assert page.find("table/tbody/tr/td") is not None
    assert page.find(".//script") is None
    assert " ".join(page.itertext()).split() == str(report).split()
