"""The links of a GLM, each with the slope of the mean by the score."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pyml._core.arrays import Floats
from pyml._loss.links import IDENTITY, LOG, LOGIT, Link


def _log_of_log_of_complement(mean: Floats) -> Floats:
    return np.log(-np.log1p(-mean))


def _gumbel_distribution(scores: Floats) -> Floats:
    return -np.expm1(-np.exp(scores))


def _square_of_positive(scores: Floats) -> Floats:
    return np.maximum(scores, 0) ** 2


LINKS = {
    link.name: link
    for link in (
        IDENTITY,
        LOG,
        LOGIT,
        Link("inverse", np.reciprocal, np.reciprocal),
        Link("sqrt", np.sqrt, _square_of_positive),
        Link("probit", special.ndtri, special.ndtr),
        Link("cloglog", _log_of_log_of_complement, _gumbel_distribution),
    )
}

# From the mean. The binomial family has its own, which stay exact as a probability nears 1.
SLOPES: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.ones_like,
    "log": lambda mean: mean,
    "inverse": lambda mean: -(mean**2),
    "sqrt": lambda mean: 2 * np.sqrt(mean),
}
