"""Factories, grouped by task as in YiShape-Math's `ML` class."""

from pyml.ML import clf, clu, reg

__all__ = ["clf", "clu", "reg"]
