"""Plots of what cross-validation found along a path of penalties."""

from typing import Any

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import check_integer
from pyml.linear import PenaltyPath
from pyml.plot._axes import Axes, class_code, one_output, plain_text, prepare, shortened


def penalty_losses(model: Any, *, ax: Axes | None = None) -> Axes:
    """The held-out loss and its standard error at each strength that "auto" tried."""
    path, strengths, ax = _prepare(model, ax, "held-out loss")
    is_finite = np.isfinite(path.loss)
    strengths, loss, error = (v[is_finite] for v in (strengths, path.loss, path.standard_error))
    ax.plot(strengths, loss, marker=".")
    ax.fill_between(strengths, loss - error, loss + error, alpha=0.2)
    return ax


def penalty_weights(
    model: Any, *, label: Any = None, top: int = 10, ax: Axes | None = None
) -> Axes:
    """Each weight at each strength that "auto" tried. The `top` ones in the model are named.

    `label` picks the class where there are more than two, or the target where there are several.
    """
    top = check_integer("top", top)
    path, strengths, ax = _prepare(model, ax, "weight")
    coef = path.coef
    if hasattr(model, "classes_"):
        code = class_code(model, label)[0]
        coef = coef[:, code] if coef.ndim == 3 else coef * (2 * code - 1)
    else:
        coef = one_output(coef, 2, label)
    # Ties, as among the weights that the model leaves at zero, go to the larger at the path's end.
    order = np.lexsort((-np.abs(coef[-1]), -np.abs(coef[path.chosen])))
    order = order[coef[:, order].any(axis=0)]
    if len(others := order[top:]):
        # One line with gaps draws thousands of weights as quickly as a few.
        gapped = np.vstack([coef[:, others], np.full(len(others), np.nan)]).T.ravel()
        repeated = np.tile(np.append(strengths, np.nan), len(others))
        ax.plot(repeated, gapped, color="lightgrey", linewidth=0.5, rasterized=len(others) > 500)
    if lines := ax.plot(strengths, coef[:, order[:top]]):
        legend = ax.legend(lines, shortened(np.take(model.term_names_, order[:top])))
        for text in legend.get_texts():
            text.set(**plain_text())
    return ax


def _prepare(model: Any, ax: Axes | None, ylabel: str) -> tuple[PenaltyPath, Floats, Axes]:
    """The path, the strength that varies along it, and axes with the chosen one marked."""
    path = getattr(model, "path_", None)
    if path is None or len(path) == 1:
        raise ValueError("This plot needs a linear model fitted with lambda1 or lambda2='auto'.")
    name = "lambda1" if np.ptp(path.lambda1) else "lambda2"
    strengths, ax = getattr(path, name), prepare(ax, name, ylabel)
    ax.set_xscale("log")
    ax.axvline(strengths[path.chosen], color="grey", linestyle=":")
    return path, strengths, ax
