"""The plot of how a model's mean prediction follows one column."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices
from pyml._data import Columns, open_table
from pyml._data.kinds import Date
from pyml._folds import indexable, take_rows
from pyml.plot._axes import (
    Axes,
    class_code,
    fitted_attribute,
    one_output,
    plain_text,
    prepare,
    shortened,
)

# The mean of 500 rows is steadier than the line is wide.
MOST_ROWS, MOST_VALUES, MOST_LEVELS = 500, 50, 20


def partial_dependence(
    model: Any, X: Data, column: Any, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean prediction of any fitted model, when every row has one value in this column.

    `column` is a name or a position. A line follows the quantiles of a number or a date, and dots
    mark the 20 commonest levels of a category. A classifier shows the probability of `label`, which
    two classes may leave out. The mean is over at most 500 evenly spaced rows of X.
    """
    fitted_attribute(model, "n_features_in_")
    table = open_table(X)
    X, (n_rows, n_columns), names = indexable(table), table.shape, table.names or []
    j = names.index(column) if column in names else column
    if j not in range(n_columns):
        raise ValueError(f"X has no column {column!r}.")
    cells = _only_column(X, j)
    fitted_names = list(getattr(model, "feature_names_in_", names))
    place = fitted_names.index(names[j]) if names and names[j] in fitted_names else j
    columns = Columns.learn(cells, [0] if place in getattr(model, "categories_", ()) else None)
    encoded = columns.encode(cells)
    values = np.asarray(encoded[0] if isinstance(encoded, list) else encoded[:, 0], np.float64)
    donors = _grid_rows(values, bool(columns.categories))
    rows = np.unique(np.linspace(0, n_rows - 1, MOST_ROWS).astype(np.intp))
    outputs = [_output(model, _with_cell(X, rows, j, donor), label) for donor in donors]
    means, grid = np.array([output.mean() for output, _ in outputs]), values[donors]

    ax = prepare(ax, shortened([names[j] if names else f"x{j}"])[0], outputs[0][1])
    if columns.categories:
        levels = shortened(columns.categories[0][int(code)] for code in grid)
        ax.plot(range(len(levels)), means, "o")
        ax.set_xticks(range(len(levels)), levels, rotation=45, ha="right", **plain_text())
    else:
        is_date = isinstance(columns.kinds.get(0), Date)
        ax.plot(grid.astype("datetime64[us]") if is_date else grid, means)
    return ax


def _grid_rows(values: Floats, is_category: bool) -> Indices:
    """A row that holds each value to be tried, so that the value keeps its own type."""
    rows = np.flatnonzero(np.isfinite(values))
    if not len(rows):
        raise ValueError("The column has no values.")
    if not is_category:
        ranks = np.linspace(0, len(rows) - 1, MOST_VALUES).round().astype(np.intp)
        rows = rows[np.argsort(values[rows], kind="stable")][ranks]
    distinct = rows[np.unique(values[rows], return_index=True)[1]]
    return distinct[:MOST_LEVELS] if is_category else distinct


def _only_column(X: Any, j: int) -> Any:
    if isinstance(X, dict):
        return dict([list(X.items())[j]])
    if sparse.issparse(X):
        return X[:, [j]].toarray()
    return X[:, [j]] if isinstance(X, np.ndarray) else nw.from_native(X)[:, [j]].to_native()


def _with_cell(X: Any, rows: Indices, j: int, donor: int) -> Any:
    """Some rows of X, each with the donor row's cell in column j."""
    taken, donors = take_rows(X, rows), take_rows(X, np.full(len(rows), donor))
    if isinstance(X, dict):
        return taken | _only_column(donors, j)
    if sparse.issparse(X):
        is_chosen = np.arange(X.shape[1]) == j
        return sparse.csr_array(taken.multiply(~is_chosen) + donors.multiply(is_chosen))
    if isinstance(X, np.ndarray):
        taken[:, j] = donors[:, j]
        return taken
    return nw.from_native(taken).with_columns(nw.from_native(donors)[:, j]).to_native()


def _output(model: Any, X: Any, label: Any) -> tuple[Floats, str]:
    """One number for each row, and what to call their mean."""
    if not hasattr(model, "classes_"):
        return one_output(np.asarray(model.predict(X)), 1, label), "mean prediction"
    code, name = class_code(model, label)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, code], f"mean probability of {name}"
    return model.predict(X) == model.classes_[code], f"share predicted as {name}"
