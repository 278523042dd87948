"""What a layout cannot say: how the parts of a model must agree, and where indices may point."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from pyml._base import Estimator
from pyml._core.threads import thread_count
from pyml._moments.sketch import Sketch
from pyml._moments.triangle import Triangle
from pyml._neighbors import METRICS, NeighborIndex
from pyml._neighbors.index import typical_size
from pyml._neighbors.lens import Lens
from pyml.cluster._em import COVARIANCE_TYPES, Mixture
from pyml.decomposition._estimators import Decomposition
from pyml.decomposition._scatter import Scatter
from pyml.ensemble import EnsembleClassifier
from pyml.linear import RereLinearRegression
from pyml.linear._classifier import LinearClassifier
from pyml.linear._inference.likelihood import Information
from pyml.linear._online import Memory
from pyml.linear._problem.class_rows import Rows
from pyml.manifold._map import NeighborMap
from pyml.preprocessing import TableEncoder
from pyml.tree._booster import Booster
from pyml.tree._estimator import TreeModel
from pyml.tree._forest_base import Forest
from pyml.tree._model.check_nodes import are_sound

Sizes: TypeAlias = dict[str, int]  # by the letters of the layouts

LARGEST = 1e150


def _within(indices: Any, stop: int, start: int = 0) -> bool:
    return bool(np.size(indices) == 0 or start <= np.min(indices) <= np.max(indices) < stop)


def _divides(starts: Any, n_items: int, fewest: int) -> bool:
    """Whether these starts cut all the items into runs of at least `fewest`."""
    is_whole = starts[0] == 0 and starts[-1] == n_items and _within(starts, 2**31)
    return bool(is_whole and np.diff(starts).min() >= fewest)


def _has_weight(record: Any, sizes: Sizes) -> bool:
    return bool(0 < record.total_weight < np.inf)


def _has_score_per_class(model: Any, sizes: Sizes) -> bool:
    """Two classes share one score, and a regressor has one."""
    n_classes = sizes.get("c", 2)
    return n_classes > 1 and sizes["k"] == (1 if n_classes == 2 else n_classes)


def _has_own_columns(model: Any, sizes: Sizes) -> bool:
    return all(
        0 <= column < sizes["d"] and len(set(levels)) == len(levels)
        for column, levels in model.categories_.items()
    )


def _regression(model: Any, sizes: Sizes) -> bool:
    has_shapes = model.coef_.shape[:-1] == np.shape(model.intercept_)
    is_finite = np.isfinite(model.intercept_).all()
    return bool(has_shapes and is_finite and model.coef_.size == sizes.get("k", 1) * sizes["d"])


def _triangle(triangle: Triangle, sizes: Sizes) -> bool:
    """It is a permutation of the features followed by the targets, and its rank fits."""
    d, positions = sizes["d"], np.arange(len(triangle.order))
    ordered = np.append(np.sort(triangle.order[:d]), triangle.order[d:])
    return triangle.rank <= d and np.array_equal(ordered, positions)


def _information(information: Information, sizes: Sizes) -> bool:
    n_sets, width = sizes["c"] - 1, sizes["d"] + information.has_intercept
    is_whole = len(information.terms) == n_sets and sizes["t"] == n_sets * width
    return is_whole and _has_weight(information, sizes)


def _trees(model: Any, sizes: Sizes) -> bool:
    trees, n_levels = model._compiled_.trees, model._compiled_.n_levels
    if (
        not _has_own_columns(model, sizes)
        or n_levels != {column: len(levels) for column, levels in model.categories_.items()}
        or trees.n_columns != sizes["d"]
        or not 1 <= trees.divisor < np.inf
        or not _divides(trees.starts, len(trees.nodes), 1)
        or not _within(trees.outputs, sizes["k"], -1)
        or not _within(trees.mixed_classes, sizes["k"], -1)
        or (trees.mixed_classes[-1:] != -1).any()
        or len(trees.mixed_shares) != len(trees.mixed_classes)
    ):
        return False
    levels = np.full(sizes["d"], -1, np.intp)
    levels[list(n_levels)] = list(n_levels.values())
    return are_sound(trees, levels)


def _forest(model: Any, sizes: Sizes) -> bool:
    in_bag, outputs = model._in_bag_, model._compiled_.trees.outputs
    return (
        sizes["k"] == sizes.get("c", 1)
        and bool((outputs == (-1 if "c" in sizes else 0)).all())
        and (in_bag is None or in_bag.shape[1] == (sizes.get("n", 0) + 7) // 8 > 0)
    )


def _booster(model: Any, sizes: Sizes) -> bool:
    return (
        _has_score_per_class(model, sizes)
        and _within(model._compiled_.trees.outputs, sizes["k"])
        and sizes["m"] == sizes["k"] * model.n_estimators_ <= sizes["k"] * sizes["r"]
    )


def _ensemble(model: Any, sizes: Sizes) -> bool:
    members = list(model.estimators_.values())
    return len(members) == sizes["m"] and all(
        is_classifier(member)
        and set(getattr(member, "classes_", [None])) <= set(model.classes_)
        and (type(member) is Pipeline or member.n_features_in_ == sizes["d"])
        for member in members
    )


def _mixture(mixture: Mixture, sizes: Sizes) -> bool:
    """Taking the roots raises unless the covariances are positive definite."""
    n_axes = 3 if mixture.kind in ("full", "tied") else 2
    return mixture.kind in COVARIANCE_TYPES and mixture.roots.ndim == n_axes


def _index(index: NeighborIndex, sizes: Sizes) -> bool:
    """A distance of NaN would leave a list of neighbours short, so no square may overflow."""
    rows = index.rows
    if sparse.issparse(rows):
        extents = np.abs(rows.data, dtype=np.float64)
        fits = rows.has_canonical_format and sizes["m"] == 1 and not index.lens
    else:
        extents = rows.max(axis=0).astype(np.float64) / 2 - rows.min(axis=0) / 2
        fits = index.centres.shape[1] == sizes.get("a", sizes["w"])
    return bool(
        fits
        and index.metric in METRICS
        and sizes["w"] == sizes["d"] + (index.metric == "cosine")
        and sizes["m"] ** 2 <= 4 * sizes["n"]  # the search keeps a table of all pairs of cells
        and _divides(index.starts, sizes["n"], 0)
        and index.reach >= 0
        and bool(np.all(extents < LARGEST))
        and typical_size(rows) > 1 / LARGEST
    )


RULES: dict[type, Callable[[Any, Sizes], Any]] = {
    Estimator: lambda model, _: thread_count(model.n_jobs),
    RereLinearRegression: _regression,
    Sketch: _has_weight,
    Triangle: _triangle,
    LinearClassifier: _has_score_per_class,
    Memory: _has_weight,
    Rows: lambda rows, sizes: _within(rows.codes, sizes["c"]) and rows.counts().min() >= 0,
    Information: _information,
    TreeModel: _trees,
    Forest: _forest,
    Booster: _booster,
    EnsembleClassifier: _ensemble,
    Mixture: _mixture,
    Decomposition: lambda model, sizes: model.n_components_ == sizes["k"] <= sizes["d"],
    Scatter: lambda scatter, sizes: _has_weight(scatter, sizes) and scatter.n_rows > 0,
    NeighborMap: lambda model, _: 1 / LARGEST < model._scale_ < LARGEST,
    NeighborIndex: _index,
    Lens: lambda lens, sizes: 1 <= lens.spare <= sizes["n"],
    TableEncoder: _has_own_columns,
}
