"""Format 1: the classes that a model file may hold, and the fitted state of each.

A layout gives each attribute one of these forms:

- a class, or None;
- an array such as "finite[k, d+1]". A letter is a size above zero that is the same throughout one
  estimator, `*` is any size, and `ELEMENTS` in `_checks.py` lists the words;
- `[form]` or `{form: form}`, for a list or a dict;
- a tuple of alternatives, among which `ABSENT` lets the attribute be left out.

Files of every earlier release must load: give a new attribute `ABSENT`, or start a new format.
"""

from typing import Any

from sklearn.pipeline import Pipeline

from pyml._base import Estimator
from pyml._moments.sketch import Sketch
from pyml._moments.triangle import Triangle
from pyml._neighbors import NeighborIndex
from pyml._neighbors.lens import Lens
from pyml.cluster import GaussianMixtureModel, GMMClustering, KMeansPlusPlus
from pyml.cluster._em import Mixture
from pyml.decomposition import RerePCA, RereSVD
from pyml.decomposition._scatter import Scatter
from pyml.ensemble import EnsembleClassifier, EnsembleStrategy
from pyml.ensemble._blending import Stacker
from pyml.linear import (
    RegularizationType,
    RereLasso,
    RereLinearRegression,
    RereLinearSVM,
    RereLogisticRegression,
    RereRidge,
)
from pyml.linear._history import History
from pyml.linear._inference.likelihood import Information
from pyml.linear._online import Anchor, Memory
from pyml.linear._problem.class_rows import Rows
from pyml.linear._problem.objective import Frame
from pyml.manifold import RereTSNE, RereUMAP
from pyml.preprocessing import MeanRangeScaler, TableEncoder, ZScoreScaler
from pyml.tree import RereRandomForest, RereRandomForestRegressor, RereXGboost, RereXGboostRegressor
from pyml.tree._estimator import Compiled
from pyml.tree._model.trees import Trees

Layout = dict[str, Any]

ABSENT = object()

# Sizes: d columns, c classes, k outputs, clusters or axes, n rows, m trees, members or cells.
FITTED: Layout = {"n_features_in_": int, "feature_names_in_": ("names[d]", ABSENT)}

_CLASSES = {"classes_": "labels[c]"}
_CATEGORIES = {"categories_": {int: [object]}}
_ITERATED = {"n_iter_": int, "converged_": bool}
_LINEAR = _ITERATED | {
    "loss_": float,
    "regularization_": RegularizationType,
    "history_": (History, None),
    "_has_intercept_": bool,
    "_is_plain_": bool,
}
_REGRESSION = _LINEAR | {
    "coef_": ("finite[d]", "finite[k, d]"),
    "intercept_": (float, "finite[k]"),
    "r2_score_": float,
    "dual_gap_": (float, None),
    "_sketch_": (Sketch, None),
}
_LINEAR_CLASSIFIER = {
    **_LINEAR,
    **_CLASSES,
    "coef_": "finite[k, d]",
    "intercept_": "finite[k]",
    "_memory_": Memory,
}
_TREES = _CATEGORIES | {"feature_importances_": "float[d]", "_compiled_": Compiled}
_FOREST = _TREES | {
    "impurity_decrease_": "float[d]",
    "oob_score_": (float, ABSENT),
    "_in_bag_": ("byte[m, *]", None),
    "_target_checksum_": int,
}
_BOOSTER = _TREES | {
    "n_estimators_": int,
    "train_loss_history_": "float[r]",
    "validation_loss_history_": "float[*]",
    "initial_predictions_": "finite[k]",
    "_is_log_scale_": bool,
}
_CLUSTERS = _ITERATED | {
    "cluster_centers_": "finite[k, d]",
    "labels_": "code[*]",
    "inertia_": float,
}
_MIXTURE = _CLUSTERS | {
    "weights_": "positive[k]",
    "means_": "finite[k, d]",
    "covariances_": ("finite[k, d, d]", "finite[d, d]", "finite[k, d]", "finite[k]"),
    "collapsed_": "bool[k]",
    "_mixture_": Mixture,
    "_density_quantiles_": "float[q]",
}
_DECOMPOSITION = {
    "components_": "finite[k, d]",
    "singular_values_": "finite[k]",
    "explained_variance_": "finite[k]",
    "explained_variance_ratio_": "finite[k]",
    "mean_": "finite[d]",
    "n_components_": int,
    "_units_": "finite[k]",
    "_scatter_": Scatter,
}
_MAP = {
    "embedding_": "finite[*, k]",
    "n_iter_": int,
    "_index_": NeighborIndex,
    "_points_": "finite[n, k]",
    "_scale_": float,
}
_SCALER = {"mean_": "finite[d]", "scale_": "positive[d]"}

ESTIMATORS: dict[type, Layout] = {
    RereLinearRegression: _REGRESSION,
    RereLasso: _REGRESSION,
    RereRidge: _REGRESSION,
    RereLogisticRegression: {
        **_LINEAR_CLASSIFIER,
        "separable_": (bool, ABSENT),
        "_information_": (Information, None, ABSENT),
    },
    RereLinearSVM: _LINEAR_CLASSIFIER,
    RereRandomForest: {
        **_FOREST,
        **_CLASSES,
        "class_weights_": {object: float},
        "oob_decision_function_": ("float[n, c]", ABSENT),
    },
    RereRandomForestRegressor: _FOREST | {"oob_prediction_": ("float[n]", ABSENT)},
    RereXGboost: _BOOSTER | _CLASSES,
    RereXGboostRegressor: _BOOSTER,
    EnsembleClassifier: {
        **_CLASSES,
        "estimators_": {object: (Estimator, Pipeline)},
        "weights_": "finite[m]",
        "member_accuracies_": {object: float},
        "loss_": float,
        "strategy_": EnsembleStrategy,
        "_stacker_": (Stacker, None),
    },
    KMeansPlusPlus: _CLUSTERS | {"_masses_": "finite[k]", "_is_cosine_": bool},
    GaussianMixtureModel: _MIXTURE,
    GMMClustering: _MIXTURE,
    RerePCA: _DECOMPOSITION,
    RereSVD: _DECOMPOSITION,
    RereTSNE: _MAP | {"kl_divergence_": float, "method_": str},
    RereUMAP: _MAP,
    MeanRangeScaler: _SCALER,
    ZScoreScaler: _SCALER,
    TableEncoder: _SCALER | _CATEGORIES | {"had_gaps_": "bool[d]"},
}

# Parts of an estimator, by the arguments of their constructors. They share its sizes.
RECORDS: dict[type, Layout] = {
    History: {
        "iteration": "index[h]",
        "loss": "float[h]",
        "percent_change": "float[h]",
        "weights": ("float[h, d]", "float[h, k, d]"),
        "bias": ("float[h]", "float[h, k]"),
    },
    Sketch: {
        "total_weight": float,
        "origin": "finite[d+k]",
        "offset": "finite[d+k]",
        "gram": "finite[d+k, d+k]",
        "triangle": Triangle,
    },
    Triangle: {
        "rows": "finite[*, d+k]",
        "order": "index[d+k]",
        "scale": "positive[d+k]",
        "unexplained": "finite[k]",
        "noise": float,
    },
    Memory: {
        "total_weight": float,
        "mean": "finite[d]",
        "variance": "finite[d]",
        "rows": (Rows, None),
        "anchor": (Anchor, None),
    },
    Rows: {"X": "matrix[n, d]", "codes": "code[n]", "weights": ("finite[n]", None)},
    Anchor: {
        "frame": Frame,
        "theta": "finite[k, d+1]",
        "value": float,
        "gradient": "finite[k, d+1]",
        "stiffness": "finite[d+1]",
    },
    Frame: {"centre": "finite[d]", "spread": "finite[d]"},
    Information: {
        "frame": Frame,
        "terms": "finite[*, d+1]",
        "has_intercept": bool,
        "total_weight": float,
        "mean_loss": float,
        "gradient": "finite[t]",
        "hessian": "float[t, t]",
    },
    Compiled: {"trees": Trees, "n_levels": {int: int}},
    Trees: {
        "outputs": "index[m]",
        "starts": "index[m+1]",
        "nodes": "node[*]",
        "level_sets": "byte[*]",
        "n_columns": int,
        "base": "finite[k]",
        "divisor": float,
        "mixed_classes": "code[*]",
        "mixed_shares": "finite[*]",
    },
    Scatter: {
        "total_weight": float,
        "n_rows": int,
        "origin": "finite[d]",
        "offset": "finite[d]",
        "variance": "finite[d]",
        "root": "finite[*, d]",
        "precision": float,
    },
    NeighborIndex: {
        "rows": "matrix[n, w]",
        "centres": "finite[m, *]",
        "starts": "index[m+1]",
        "metric": str,
        "reach": float,
        "lens": (Lens, None),
    },
    Lens: {"origin": "finite[w]", "axes": "finite[a, w]", "spare": float},
    Stacker: {"coef": "finite[m]", "bias": "finite[c]"},
    Mixture: {
        "kind": str,
        "weights": "positive[k]",
        "means": "finite[k, d]",
        "covariances": ("finite[k, d, d]", "positive[k, d]"),
    },
}


def is_model(value: Any) -> bool:
    return type(value) in ESTIMATORS or type(value) is Pipeline
