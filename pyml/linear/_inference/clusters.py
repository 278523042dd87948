"""Standard errors for rows that come in dependent groups (Liang and Zeger, 1986).

The sandwich has M = sum over the groups of G G', where G is the sum of a group's gradients.
"""

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._linalg import Design

SLICE_VALUES = 2**18  # that stay in the cache
MAX_VALUES = 2**28  # 2 GB of the groups' sums


def sum_by_group(design: Design, slopes: Floats, codes: Codes, n_groups: int) -> Floats:
    """Each group's G, where a row's gradient is its slope times (its values, 1)."""
    every = np.arange(design.n_columns)
    if n_groups * len(every) > MAX_VALUES:
        raise ValueError(f"{n_groups:,} groups are too many for {len(every):,} terms.")
    sums, step = np.zeros((n_groups, len(every) + 1)), max(SLICE_VALUES // len(every), 1)
    order = np.argsort(codes, kind="stable")
    order = order[slopes[order] != 0]
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        columns = design.take_rows(rows).dense_columns(every)
        gradients = np.vstack([columns * slopes[rows], slopes[rows]])
        firsts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
        sums[codes[rows[firsts]]] += np.add.reduceat(gradients, firsts, axis=1).T
    return sums
