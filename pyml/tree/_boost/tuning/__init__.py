"""Chooses the settings that the user left open, and the features that a booster derives."""

from pyml.tree._boost.tuning.search import Choice, choose

__all__ = ["Choice", "choose"]
