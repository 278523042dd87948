"""Features that a booster derives from its columns, and the linear term that it starts from."""

from pyml.tree._features.derived import ColumnPair, DerivedFeatures, LevelLookup
from pyml.tree._features.linear_term import LinearTerm
from pyml.tree._features.transforms import soft_clip

__all__ = ["ColumnPair", "DerivedFeatures", "LevelLookup", "LinearTerm", "soft_clip"]
