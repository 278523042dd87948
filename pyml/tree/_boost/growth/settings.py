"""What shapes one boosted tree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_SYMMETRIC_DEPTH = 10  # a whole level's histograms are held, and `best_cut` takes up to 512


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """Checked values. The penalties are in the units of the gradients and of the loss.

    Attributes
    ----------
    max_leaves
        With a limit, the node with the greatest gain is split first.
    subsample
        The share of the rows that choose the splits. All rows give the leaf values.
    thin_large_tables
        Lowers that share where rows and features are plenty, and then samples by gradient.
    sample_by_gradient
        Rows with large gradients are likelier to be drawn, and count for less when they are.
    max_thresholds
        A tree tries only every second, fourth or eighth threshold of a feature that has more, from
        a random start.
    symmetric_share
        The share of the trees in which all nodes of a level make the same numeric split. It applies
        where `allows_symmetry` holds.
    directions
        Each column's monotone constraint.
    interactions
        Groups by columns. The columns on any path from the root all lie in one group.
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
    sample_by_gradient: bool = False
    colsample: float = 1.0
    max_thresholds: int = 255
    symmetric_share: float = 0.0
    directions: NDArray[np.int8] | None = None
    interactions: NDArray[np.bool_] | None = None

    @property
    def allows_symmetry(self) -> bool:
        """One split can serve a whole level only if no rule tells the level's nodes apart."""
        return self.max_depth <= MAX_SYMMETRIC_DEPTH and not (
            self.max_leaves
            or self.min_samples_leaf > 1
            or self.gamma
            or (self.directions is not None and self.directions.any())
            or self.interactions is not None
        )
