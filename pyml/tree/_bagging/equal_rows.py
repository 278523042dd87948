"""Merges the rows that no tree can tell apart, as most are in a table of a few discrete columns.

The bootstrap still draws single rows. A tree then grows on one row of each group, which has the
weight of all the group's draws.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._data.factorize import factorize

MAX_FEATURES = 64  # longer rows seldom repeat, and looking would copy them
MAX_DISTINCT_SHARE = 0.8  # above it, merging saves a tree less than it costs


class EqualRows(NamedTuple):
    """Each row's group, and each group's first row."""

    groups: Codes
    first_rows: Indices

    def n_drawn(self, chances: Floats) -> Floats:
        """About how many of a group's rows a tree has drawn, if it has drawn any."""
        return np.maximum(np.bincount(self.groups, chances), 1)


def find_equal_rows(ranks: Matrix, targets: Floats) -> EqualRows | None:
    """Rows with the same 16-bit ranks and the same targets; None if too few repeat."""
    n_rows, n_features = ranks.shape
    if sparse.issparse(ranks) or n_features > MAX_FEATURES:
        return None
    padding = np.zeros((n_rows, n_features % 2), np.uint16)  # keys are hashed by 32-bit words
    keys = np.hstack([ranks, padding, targets.view(np.uint16)])
    equal = EqualRows(*factorize(keys.view(f"V{keys[0].nbytes}")[:, 0]))
    return equal if len(equal.first_rows) <= MAX_DISTINCT_SHARE * n_rows else None
