"""Links between the mean of a target and the score that a model adds up."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from pyml._core.arrays import Floats


class Link(NamedTuple):
    """score = forward(mean) and mean = inverse(score), on arrays of shape (n_rows, n_outputs)."""

    name: str
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]


IDENTITY = Link("identity", np.asarray, np.asarray)
LOG = Link("log", np.log, np.exp)
LOGIT = Link("logit", special.logit, special.expit)
MULTINOMIAL_LOGIT = Link("multinomial logit", np.log, partial(special.softmax, axis=1))
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, MULTINOMIAL_LOGIT)}
