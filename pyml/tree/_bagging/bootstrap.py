"""Decides which rows each tree learns from, and how much each of them weighs.

The bootstrap ignores the weights, so every row is out of bag in 1 / e of the trees. A full-grown
tree would then ignore them too: it gives every row a leaf of its own, however light the row is. So
a light row is kept only with a chance in proportion to its weight, and weighs more if it is kept.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml.tree._bagging.draws import draw_bootstrap, thin

IN_BAG_SHARE = 1 - 1 / np.e
MAX_TOTAL_WEIGHT = 2**30  # leaves room in 32 bits for rounding each row up
# A bootstrap changes a row's weight by about 100%, so 0.1% of rounding is lost in it.
BOOTSTRAP_BITS, EXACT_BITS = 10, 24
# A weight over WILD_FACTOR times the one at WILD_QUANTILE does not set the scale of the others.
WILD_QUANTILE, WILD_FACTOR = 0.99, 10
# Among classes of equal weight this picks the rarest of two or three, and the second of up to six.
HEAVY_SHARE = 0.29
# A range needs enough rows that its mean weight does not stand out by chance.
ROWS_PER_RANGE, MAX_RANGES = 200, 10


class Draw(NamedTuple):
    """For each tree: whole weights, of which its unit make one typical row, and who is in bag."""

    weights: Codes
    units: Floats
    in_bag: NDArray[np.bool_]


class RowSampler:
    """Takes positive weights. The targets are class codes if `has_classes`."""

    def __init__(
        self, targets: Floats, weights: Floats | None, has_classes: bool, bootstrap: bool
    ) -> None:
        self.n_rows, self.bootstrap = len(targets), bootstrap
        self.weights, self.chances = weights, np.ones(len(targets))
        if weights is None:
            return
        by_class = [weights]
        if bootstrap:
            classes = targets if has_classes else _range_numbers(targets)
            order = np.argsort(classes, kind="stable")
            by_class = np.split(weights[order], np.flatnonzero(np.diff(classes[order])) + 1)
        self.weights = weights / _typical_weight(by_class)
        if bootstrap:
            # chance * new weight = weight. The floor leaves a tree sqrt(n) of even the lightest.
            self.chances = np.clip(self.weights, self.n_rows**-0.5, 1)
            self.weights /= self.chances

    @property
    def chances_of_use(self) -> Floats:
        """That a tree learns from each row."""
        return self.chances * (IN_BAG_SHARE if self.bootstrap else 1)

    def draw(self, seeds: NDArray[np.uint64]) -> Draw:
        if self.bootstrap:
            counts = draw_bootstrap(self.n_rows, seeds)
        else:
            counts = np.ones((len(seeds), self.n_rows), np.int32)
        if self.weights is None:
            return Draw(counts, np.ones(len(seeds)), counts > 0)
        kept = thin(counts, self.chances, seeds)
        weights = np.where(kept.any(axis=1, keepdims=True), kept, counts) * self.weights
        units = np.ldexp(float(MAX_TOTAL_WEIGHT), -np.frexp(weights.sum(axis=1))[1])
        return Draw(np.ceil(weights * units[:, None]).astype(np.int32), units, counts > 0)


def _range_numbers(targets: Floats) -> Indices:
    """Equally full ranges of a numeric target stand in for classes."""
    n_ranges = min(len(targets) // ROWS_PER_RANGE + 1, MAX_RANGES)
    edges = np.quantile(targets, np.arange(1, n_ranges) / n_ranges, method="lower")
    return np.searchsorted(edges, targets)


def _typical_weight(by_class: list[Floats]) -> float:
    """The greatest mean weight such that the classes that reach it hold HEAVY_SHARE of the weight.

    Weights that have nothing to do with the target thus cost few rows, while class weights leave
    the classes about as frequent in a tree as their weights say, as in a balanced random forest.
    """
    tamed = [
        np.minimum(weights, WILD_FACTOR * np.quantile(weights, WILD_QUANTILE, method="lower"))
        for weights in by_class
    ]
    means, totals = np.array(sorted((-weights.mean(), weights.sum()) for weights in tamed)).T
    return float(-means[np.searchsorted(np.cumsum(totals), HEAVY_SHARE * totals.sum())])
