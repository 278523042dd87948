"""A model's explanations in the form that shap's plots take."""

from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pyml._base import state_of
from pyml._core.arrays import Data
from pyml._data import RawTable
from pyml._data.cells import LARGEST_EXACT, Cell, Interval
from pyml._data.dates import Instant, readable_date
from pyml._data.raw_columns import as_coded
from pyml._optional import require
from pyml.export._search import best_of


def to_shap(model: Any, X: Data) -> Any:
    """A model's `explain` for some rows, as a `shap.Explanation` with their names and values.

    The values are in the units of `explain`, and with the base value they add up to each row's
    output. Their shape is (n_rows, n_features). Two classes are explained by the second, and more
    classes, targets or quantiles add a last axis, so that ``explanation[:, :, k]`` can be drawn.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted linear model, forest, booster or ensemble. A pipeline is explained by the columns
        that reach its last step, and a `GridSearchCV` or `RandomizedSearchCV` by its best model.
    X : table
    """
    shap = require("shap", "to_shap")
    model, names = best_of(model), None
    while isinstance(model, Pipeline):
        if len(model) > 1:
            X, names = model[:-1].transform(X), _names_out(model[:-1], names)
        model = best_of(model[-1])
    if not hasattr(model, "explain"):
        raise ValueError(
            f"{type(model).__name__} has no explain; to_shap takes pyml's linear models, forests, "
            "boosters and ensembles."
        )
    check_is_fitted(model)
    state: Any = state_of(model)
    effects, output_names = model.explain(X), None
    if effects.ndim == 3 and is_classifier(model) and len(model.classes_) == 2:
        effects = effects[:, 1]
    elif effects.ndim == 3:
        output_names = _output_names(model, state, effects.shape[1])
    table = state.columns.match(X, type(model).__name__)
    data, display_data = _cells(table)
    return shap.Explanation(
        np.moveaxis(effects[..., :-1], -1, 1),
        base_values=effects[..., -1],
        data=data,
        display_data=display_data,
        feature_names=list(names or table.names or state.columns.labels),
        output_names=output_names,
    )


def _names_out(steps: Pipeline, names: list[str] | None) -> list[str] | None:
    try:
        return [str(name) for name in steps.get_feature_names_out(names)]
    except AttributeError:  # some step does not name its columns
        return None


def _output_names(model: Any, state: Any, n_outputs: int) -> list[str]:
    if is_classifier(model):
        return [str(label) for label in model.classes_]
    if (quantiles := getattr(state, "quantiles", None)) is not None:
        return [f"quantile {share:g}" for share in quantiles]
    return [f"y{k}" for k in range(n_outputs)]


def _cells(table: RawTable) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The values that shap colours by, and unless all are numbers, those that it prints."""
    if (matrix := table.matrix()) is not None:
        return matrix.toarray() if sparse.issparse(matrix) else np.array(matrix), None
    data, shown = np.empty(table.shape, object), np.empty(table.shape, object)
    for j in range(table.shape[1]):
        coded = as_coded(table.column(j))
        # shap sorts a column of text, and takes one for text by its first row.
        has_text = any(isinstance(cell, str | Interval) for cell in coded.cells)
        cells = [("missing" if has_text else np.nan) if c is None else c for c in coded.cells]
        for out, convert in (data, _as_value), (shown, _as_shown):
            out[:, j] = np.fromiter(map(convert, cells), object)[coded.codes]
    return data, shown


def _as_value(cell: Cell) -> Any:
    """NumPy's times can be cast to floats, so they get colours too."""
    if isinstance(cell, Instant):
        return np.datetime64(cell.microseconds, "us")
    if isinstance(cell, timedelta):
        return np.timedelta64(cell)
    return cell if isinstance(cell, int | float) else str(cell)


def _as_shown(cell: Cell) -> Any:
    if isinstance(cell, Instant):
        return readable_date(*cell)
    if isinstance(cell, float) or (type(cell) is int and abs(cell) < LARGEST_EXACT):
        return cell
    return str(cell).replace("$", r"\$")  # matplotlib takes what lies between two as a formula
