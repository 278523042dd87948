"""Pictures of fits and their results. Each draws on `ax`, or on new axes, and returns them."""

from pyml.plot._columns import importances, shap_summary
from pyml.plot._curves import elbow, explained_variance, loss_history
from pyml.plot._rows import confusion_matrix, labelled_map, predicted_against_actual

__all__ = [
    "confusion_matrix",
    "elbow",
    "explained_variance",
    "importances",
    "labelled_map",
    "loss_history",
    "predicted_against_actual",
    "shap_summary",
]
