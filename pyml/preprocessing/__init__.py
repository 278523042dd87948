"""Transformers that prepare columns for a model."""

from pyml.preprocessing._scalers import MeanRangeScaler, ZScoreScaler

__all__ = ["MeanRangeScaler", "ZScoreScaler"]
