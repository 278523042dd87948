"""The former name of `SufficientStatistics`, until its last users have moved."""

from pyml._moments.sufficient import SufficientStatistics as Sketch
from pyml._moments.sufficient import noise_level

__all__ = ["Sketch", "noise_level"]
