"""Estimates of how a model will do on rows that it has not seen."""

from pyml.model_selection._cross_validation import CrossValidation
from pyml.model_selection._results import CrossValidationResult, ModelComparison

__all__ = ["CrossValidation", "CrossValidationResult", "ModelComparison"]
