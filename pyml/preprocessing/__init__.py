"""Transformers that prepare columns for a model."""

from pyml.preprocessing._scalers import MeanRangeScaler, ZScoreScaler
from pyml.preprocessing._table_encoder import TableEncoder

__all__ = ["MeanRangeScaler", "TableEncoder", "ZScoreScaler"]
