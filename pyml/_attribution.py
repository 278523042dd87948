"""Carries additive explanations through a function, so that they sum to its result.

In `effects[row, output, column]` the last column is the expected output. Each function scales the
other columns by its slope between that and the row's own output, which keeps the sums exact.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import exprel, softmax

from pyml._core.arrays import Floats

TINY = 1e-300


def through(function: Callable[[Floats], Floats], effects: Floats) -> Floats:
    """For a smooth or a clipping function of each output by itself."""
    start, end = effects[..., -1], effects.sum(axis=-1)
    # Where the effects cancel, the slope over a small step stands in.
    least = 1e-7 * np.abs(effects).max(axis=-1) + TINY
    steps = np.where(np.abs(end - start) > least, end - start, least)
    changes: Floats = effects * ((function(start + steps) - function(start)) / steps)[..., None]
    changes[..., -1] = function(start)
    return changes


def through_log(effects: Floats, floor: float) -> Floats:
    """For log(share + floor)."""
    start, end = effects[..., -1] + floor, np.maximum(effects.sum(axis=-1), 0) + floor
    changes = effects / _logarithmic_mean(start, end)[..., None]
    changes[..., -1] = np.log(start)
    return changes


def through_softmax(effects: Floats) -> Floats:
    """change of probability = L * (change of score - its mean over the classes, weighted by L)"""
    start, end = softmax(effects[..., -1], axis=1), softmax(effects.sum(axis=-1), axis=1)
    slopes = _logarithmic_mean(start, end)[..., None]
    mean = np.sum(slopes * effects, axis=1, keepdims=True) / slopes.sum(axis=1, keepdims=True)
    changes: Floats = slopes * (effects - mean)
    changes[..., -1] = start
    return changes


def _logarithmic_mean(a: Floats, b: Floats) -> Floats:
    """L(a, b) = (a - b) / (log a - log b), the slope of exp between log a and log b."""
    high, low = np.maximum(np.maximum(a, b), TINY), np.maximum(np.minimum(a, b), TINY)
    return np.asarray(high * exprel(np.log(low / high)))
