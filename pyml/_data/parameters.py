"""Checks of constructor parameters. They run in `fit`, as scikit-learn requires."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number from `low` (or `above` it) up to `high`."""
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if is_number and math.isfinite(value) and low <= value <= high and not (above and value == low):
        return float(value)
    bounds = f"{'above' if above else 'of at least'} {low:g}"
    bounds += f" and at most {high:g}" if high < math.inf else ""
    raise ValueError(f"{name} must be a finite number {bounds}, not {value!r}.")


def check_integer(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """A whole number from `low` to `high`."""
    if isinstance(value, int | np.integer) and low <= value <= high:
        return int(value)
    raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    """True or False; anything else, such as the string "false", is a mistake."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of some strings, in any letter case."""
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    raise ValueError(f"{name} must be one of {[str(item) for item in choices]}, not {value!r}.")


def check_random_state(value: Any) -> np.random.Generator:
    """A generator from a seed or another generator. None gives fresh entropy."""
    if isinstance(value, np.random.RandomState):
        return np.random.default_rng(value.randint(2**31, size=4))
    if value is None or isinstance(value, np.random.Generator):
        return np.random.default_rng(value)
    return np.random.default_rng(check_integer("random_state", value, 0, 2**64 - 1))
