"""Estimates of how a model will do on rows that it has not seen."""

from pyml.model_selection._cross_validation import CrossValidation, CrossValidationResult

__all__ = ["CrossValidation", "CrossValidationResult"]
