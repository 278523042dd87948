"""Euclidean distances between rows and centres: fast in float32, and exact where it matters."""

from pyml._distances.centres import Centres
from pyml._distances.points import Points

__all__ = ["Centres", "Points"]
