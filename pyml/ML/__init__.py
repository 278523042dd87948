"""Factories, grouped by task as in YiShape-Math's `ML` class."""

from pyml.ML import clf, reg

__all__ = ["clf", "reg"]
