"""Penalties that choose their own strengths, by cross-validation along a path."""

from pyml.linear._path.record import PenaltyPath
from pyml.linear._path.search import Search, choose_strengths

__all__ = ["PenaltyPath", "Search", "choose_strengths"]
