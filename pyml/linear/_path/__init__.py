"""Penalties that choose their own strengths, by cross-validation along a path."""

from pyml.linear._path.folds import Folds
from pyml.linear._path.record import PenaltyPath
from pyml.linear._path.search import Search, choose_strengths, choose_tracer
from pyml.linear._path.tracer import UnitPenalty

__all__ = ["Folds", "PenaltyPath", "Search", "UnitPenalty", "choose_strengths", "choose_tracer"]
