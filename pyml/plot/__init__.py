"""Pictures of fits and their results. Each draws on `ax`, or on new axes, and returns them."""

from pyml.plot._columns import importances, shap_summary
from pyml.plot._curves import elbow, explained_variance, loss_history, silhouette
from pyml.plot._dependence import partial_dependence
from pyml.plot._hierarchy import cluster_hierarchy
from pyml.plot._paths import penalty_losses, penalty_weights
from pyml.plot._rows import confusion_matrix, labelled_map, predicted_against_actual
from pyml.plot._uncertainty import calibration_curve, intervals

__all__ = [
    "calibration_curve",
    "cluster_hierarchy",
    "confusion_matrix",
    "elbow",
    "explained_variance",
    "importances",
    "intervals",
    "labelled_map",
    "loss_history",
    "partial_dependence",
    "penalty_losses",
    "penalty_weights",
    "predicted_against_actual",
    "shap_summary",
    "silhouette",
]
