"""Factories, grouped by task as in YiShape-Math's `ML` class."""

from pyml.ML import reg

__all__ = ["reg"]
