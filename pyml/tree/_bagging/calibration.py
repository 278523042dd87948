"""Learns from its out-of-bag rows how far a forest can be trusted."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._uncertainty import Estimate, ShareCalibration, calibration_sample
from pyml.tree._bagging.copies import drawn_with_copies, find_copies
from pyml.tree._bagging.out_of_bag import OutOfBag
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.trees import LEAF, Trees
from pyml.tree._rows import RowSubset
from pyml.tree._training import TrainingData

# Where labels are noisy, a leaf of a few rows is mostly luck, and should have less say. Where they
# are not, all leaves count alike. The out-of-bag rows choose between these `half_vote_weight`s.
HALF_VOTE_WEIGHTS = 0.0, 50.0
MEDIAN_LEAVES = 1000  # enough to find an origin among the targets, whose squares keep their digits
FEWEST_THREADED_SHARES = 10_000  # with fewer, threads would mostly wait for the interpreter
FEWEST_ROWS = 50  # that can correct the shares more than they disturb them


class OutOfBagSample(NamedTuple):
    """A sample of the training rows that some tree did not draw. `rows` are their numbers in X."""

    matrix: FeatureMatrix
    rows: Indices
    targets: Floats
    weights: Floats
    in_bag: NDArray[np.uint8]
    has_copies: bool

    @classmethod
    def of(
        cls, data: TrainingData, train: RowSubset, in_bag: NDArray[np.uint8], has_classes: bool
    ) -> Self | None:
        """None if every tree drew every row."""
        if data.sampled_rows is not None:
            train = train.take(np.searchsorted(train.row_numbers(), data.sampled_rows))
        rows = train.row_numbers()
        at_hand = rows if data.sampled_rows is None else np.arange(len(rows))
        originals = find_copies(data.sample.row_hashes()[at_hand], train.targets)
        if originals is not None:
            widened = drawn_with_copies(in_bag, rows, originals)
            # Rows with scores of copies are never out of bag together, and count as they are.
            in_bag = widened if _has_vote(widened, rows).sum() >= FEWEST_ROWS else in_bag
        weights = np.where(
            _has_vote(in_bag, rows), 1.0 if train.weights is None else train.weights, 0
        )
        if not weights.any():
            return None
        codes = train.targets.astype(np.intp) if has_classes else None
        drawn, weights = calibration_sample(len(rows), weights, codes)
        matrix, targets = data.sample.take(at_hand[drawn]), train.targets[drawn]
        return cls(matrix, rows[drawn], targets, weights, in_bag, originals is not None)

    def outputs(self, trees: Trees, threads: int, origins: Floats | None = None) -> Floats:
        return OutOfBag(trees, self.in_bag, self.rows, origins).predict(self.matrix, threads)


def _has_vote(in_bag: NDArray[np.uint8], rows: Indices) -> NDArray[np.bool_]:
    return np.unpackbits(~np.bitwise_and.reduce(in_bag), bitorder="little")[rows].astype(bool)


def calibrate_votes(
    trees: Trees, held: OutOfBagSample, is_wanted: bool | None, threads: int
) -> tuple[Trees, ShareCalibration | None, Floats]:
    """The trees with their best way of voting, its calibration, and the held-out probabilities."""
    codes = held.targets.astype(np.intp)
    # A tree that lacks a class's only row cannot know the class, as the forest does.
    rows = np.flatnonzero(np.bincount(codes)[codes] > 1)
    if is_wanted and len(rows) < FEWEST_ROWS:
        raise ValueError(f"calibrated=True needs {FEWEST_ROWS} out-of-bag rows, not {len(rows)}.")
    # Copies leave a row too few votes, and a class that was oversampled maybe none.
    if is_wanted is False or len(rows) < FEWEST_ROWS or (held.has_copies and not is_wanted):
        return trees, None, held.outputs(trees, threads)
    options = [replace(trees, half_vote_weight=weight) for weight in HALF_VOTE_WEIGHTS]
    shares = [held.outputs(option, threads) for option in options]
    fits = map_in_threads(
        lambda own: ShareCalibration.fit(own[rows], codes[rows], held.weights[rows]),
        shares,
        threads if shares[0].size > FEWEST_THREADED_SHARES else 1,
    )
    best = np.argmin([loss for _, loss in fits])
    return options[best], fits[best][0], fits[best][0](shares[best])


def leaf_origins(trees: Trees) -> Floats:
    """A typical leaf's value for each target."""
    if len(trees.leaf_vectors):
        return np.asarray(np.median(trees.leaf_vectors[:MEDIAN_LEAVES], axis=0))
    nodes = trees.nodes[: 2 * MEDIAN_LEAVES + trees.starts[1]]  # a whole tree has leaves
    values = nodes["value"][nodes["rule"] == LEAF]
    return np.array([np.median(values[:MEDIAN_LEAVES])])


def estimate_from(matrix: FeatureMatrix, moments: Floats, origins: Floats) -> Estimate:
    """variance of the trees = mean (leaf - origin)^2 - (mean leaf - origin)^2"""
    means, mean_squares = np.hsplit(moments, 2)
    return Estimate(
        matrix.data, means, np.sqrt(np.maximum(mean_squares - (means - origins) ** 2, 0))
    )
