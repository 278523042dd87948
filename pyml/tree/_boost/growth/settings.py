"""What shapes one boosted tree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """Checked values. The penalties are in the units of the gradients and of the loss.

    With `max_leaves`, the node with the greatest gain is split first. `subsample` is the share of
    the rows that choose the splits, and `thin_large_tables` lowers it where rows are plenty.
    `colsample` is the share of the features in a tree, and `colsample_bynode` the share of those in
    a node. `directions` holds each column's monotone constraint. The columns on any path from the
    root all lie in one row of `interactions`.
    """

    max_depth: int = 6
    max_leaves: int | None = None
    min_samples_leaf: int = 1
    min_child_weight: float = 1e-3
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    gamma: float = 0.0
    subsample: float = 1.0
    thin_large_tables: bool = False
    colsample: float = 1.0
    colsample_bynode: float = 1.0
    directions: NDArray[np.int8] | None = None
    interactions: NDArray[np.bool_] | None = None
