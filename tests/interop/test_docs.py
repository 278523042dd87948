"""The pages of the manual that use shap, MLflow or scanpy run as written."""

import pytest
from matplotlib import pyplot

from tests.test_docs import CODE, NEEDS_INTEROP, run_blocks

PAGES = [page for page, blocks in CODE.items() if any(map(NEEDS_INTEROP.search, blocks))]


# What importing shap and MLflow warns of.
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore:.*inferred as AnyType")
@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    pyplot.switch_backend("agg")
    run_blocks(CODE[page], page)
