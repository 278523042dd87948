"""Plots of how much each column matters."""

from typing import Any

import numpy as np
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices
from pyml._data import Columns, check_integer, open_table
from pyml.plot._axes import (
    Axes,
    class_code,
    dots,
    fitted_attribute,
    one_output,
    plain_text,
    prepare,
    shortened,
)

SWARM_BINS, SWARM_HEIGHT = 60, 0.4


def importances(model: Any, values: Data = None, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Bars for the `top` columns of a fitted tree model.

    `values` replaces its `feature_importances_`, for instance with permutation importances.
    """
    values = fitted_attribute(model, "feature_importances_") if values is None else values
    values = np.asarray(values, np.float64)
    if values.shape != (n_columns := fitted_attribute(model, "n_features_in_"),):
        raise ValueError(f"values must be {n_columns} numbers, not of shape {values.shape}.")
    ax = prepare(ax, "importance")
    columns = _list_columns(ax, model, values, top)
    ax.barh(range(len(columns)), values[columns])
    return ax


def shap_summary(
    model: Any, X: Data, *, label: Any = None, top: int = 20, ax: Axes | None = None
) -> Axes:
    """A dot for each cell: how far it moves the output of a model with `explain`.

    The colour is the cell's rank in its column; categories and gaps are grey. A classifier's output
    is that for `label`, which two classes may leave out to mean the second. For a regressor
    with several outputs, `label` is the number of one.
    """
    fitted_attribute(model, "explain")
    effects, xlabel = _effects(model, X, label)
    ax, rng = prepare(ax, xlabel), np.random.default_rng(0)
    columns = _list_columns(ax, model, np.abs(effects).mean(axis=0), top)
    ranks = _column_ranks(model, X, columns)
    x, style = effects[:, columns].T, dots(4 * len(effects))
    y = np.array([place + _swarm(row, rng) for place, row in enumerate(x)])
    ax.axvline(0, color="grey", linewidth=1, zorder=0)
    unranked = np.isnan(ranks)
    ax.scatter(x[unranked], y[unranked], color="dimgrey", **style)
    ranked = ax.scatter(
        x[~unranked], y[~unranked], c=ranks[~unranked], cmap="coolwarm", vmin=0, vmax=1, **style
    )
    bar = ax.figure.colorbar(ranked, ax=ax, label="value in the column", aspect=40)
    bar.set_ticks([0, 1], labels=["low", "high"])
    return ax


def _effects(model: Any, X: Data, label: Any) -> tuple[Floats, str]:
    """SHAP values of shape (n_rows, n_features) for one output, and what to call them."""
    effects = model.explain(X)[..., :-1]
    if not hasattr(model, "classes_"):
        return one_output(effects, 2, label), "effect on the prediction"
    code, name = class_code(model, label)
    effects = effects[:, code] if effects.ndim == 3 else effects if code else -effects
    return effects, f"effect on the score of {name}"


def _column_ranks(model: Any, X: Data, chosen: Indices) -> Floats:
    """ranks[column, row], which are NaN in a categorical column."""
    names = getattr(model, "feature_names_in_", None)
    table = open_table(X, None if names is None else list(names))
    columns = Columns.learn(table, list(getattr(model, "categories_", ())) or None)
    cells = columns.encode(table)
    if sparse.issparse(cells):
        cells = cells[:, chosen].toarray().T
    else:
        cells = [cells[j] if isinstance(cells, list) else cells[:, j] for j in chosen]
    ranks = np.array([_ranks(column) for column in cells])
    ranks[np.isin(chosen, list(columns.categories))] = np.nan
    return ranks


def _list_columns(ax: Axes, model: Any, sizes: Floats, top: int) -> Indices:
    """Name the largest columns down the axis, and return them."""
    columns = np.argsort(-sizes, kind="stable")[: check_integer("top", top)]
    names = getattr(model, "feature_names_in_", None)
    labels = [f"x{j}" for j in columns] if names is None else shortened(names[columns])
    ax.set_yticks(range(len(columns)), labels, **plain_text())
    ax.set_ylim(len(columns) - 0.4, -0.6)
    return columns


def _ranks(values: Floats) -> Floats:
    """From 0 to 1, equal for equal values, and NaN for gaps."""
    distinct = np.unique(values[~np.isnan(values)])
    ranks = np.searchsorted(distinct, values) / max(len(distinct) - 1, 1)
    return np.where(np.isnan(values), np.nan, ranks)


def _swarm(values: Floats, rng: np.random.Generator) -> Floats:
    """Offsets that spread the dots the wider, the more of them lie near."""
    bins = ((values - values.min()) / (np.ptp(values) or 1) * SWARM_BINS).astype(np.intp)
    crowding = np.bincount(bins)[bins]
    return np.asarray(rng.uniform(-1, 1, len(values)) * SWARM_HEIGHT * crowding / crowding.max())
