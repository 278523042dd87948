"""Plots of a figure against a count: steps, clusters or components."""

from typing import Any

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.cluster import ElbowResult, SilhouetteResult
from pyml.plot._axes import Axes, fitted_attribute, matplotlib, prepare, whole_ticks


def loss_history(model: Any, *, ax: Axes | None = None) -> Axes:
    """The loss by step of a gradient descent, or by round of a booster, with any validation loss.

    The scale is logarithmic if the loss falls a hundredfold.
    """
    if (history := getattr(model, "history_", None)) is not None:
        ax, losses = prepare(ax, "iteration", "loss"), history.loss
        ax.plot(history.iteration, losses)
    elif (losses := getattr(model, "train_loss_history_", None)) is not None:
        ax, rounds = prepare(ax, "round", "loss"), np.arange(1, len(losses) + 1)
        ax.plot(rounds, losses, label="training")
        if len(model.validation_loss_history_):
            ax.plot(rounds, model.validation_loss_history_, label="validation")
        if model.n_estimators_ < len(losses):
            ax.axvline(model.n_estimators_, color="grey", linestyle=":", label="last round kept")
        ax.legend()
    else:
        raise ValueError(
            f"This {type(model).__name__} has no loss history. Fitted boosters keep one, and so do "
            "linear models with solver='gd'."
        )
    if 0 < 100 * losses.min() < losses.max():
        ax.set_yscale("log")
    whole_ticks(ax)
    return ax


def elbow(result: ElbowResult, *, ax: Axes | None = None) -> Axes:
    """The inertia for each k that `pyml.cluster.elbow_method` tried, with the knee marked."""
    ax = _by_clusters(ax, "inertia", result.k_values, result.inertias, result.knee)
    ax.set_title("no elbow" if result.knee is None else f"elbow at k = {result.knee}")
    ax.set_ylim(bottom=0)
    return ax


def silhouette(result: SilhouetteResult, *, ax: Axes | None = None) -> Axes:
    """The score of each k that `pyml.cluster.silhouette_search` tried, with the best marked."""
    ax = _by_clusters(ax, "mean silhouette", result.k_values, result.scores, result.best_k)
    best = f"best at k = {result.best_k}" + (", but weak" if result.is_weak else "")
    ax.set_title("no clusters" if result.best_k is None else best)
    return ax


def explained_variance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance in a fitted PCA or SVD, and the running total."""
    shares = fitted_attribute(model, "explained_variance_ratio_")
    ax, numbers = prepare(ax, "component", "share of the variance"), np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, label="each")
    ax.plot(numbers, np.cumsum(shares), color="C1", marker=".", label="total")
    ax.set_ylim(0, 1.05)
    ax.yaxis.set_major_formatter(matplotlib("ticker").PercentFormatter(1))
    ax.legend(loc="center right")
    whole_ticks(ax)
    return ax


def _by_clusters(ax: Axes | None, label: str, ks: Indices, curve: Floats, mark: int | None) -> Axes:
    ax = prepare(ax, "clusters", label)
    ax.plot(ks, curve, marker="o")
    if mark is not None:
        ax.axvline(mark, color="grey", linestyle=":")
    whole_ticks(ax)
    return ax
