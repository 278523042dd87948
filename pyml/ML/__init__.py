"""Factories, grouped by task as in YiShape-Math's `ML` class."""

from pyml.ML import clf, clu, dr, out, reg

__all__ = ["clf", "clu", "dr", "out", "reg"]
