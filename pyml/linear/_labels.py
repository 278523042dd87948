"""Finds the classes of some blocks of rows, and gives each row its class code and its weight."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, for_many_passes
from pyml._data import Labels, check_labels, encode_labels
from pyml._data.codes import look_up, sum_by_code
from pyml._source import Block, Blocks


def encode_blocks(blocks: Blocks[Block], class_weight: Any) -> tuple[NDArray[Any], Blocks[Block]]:
    """The sorted classes, and the blocks with y as codes and with `class_weight` applied."""
    blocks = blocks.map(_with_labels)
    seen = blocks.map(_LabelTotals.of).reduce(_LabelTotals.merge)
    if not seen.totals.any():
        raise ValueError("sample_weight is zero in every row.")
    # Each distinct label stands in for all its rows, with their total weight.
    labels, totals = check_labels(seen.labels, len(seen.labels), seen.totals, class_weight)
    factors = None if class_weight is None else totals / np.where(seen.totals, seen.totals, 1)
    return labels.classes, blocks.map(_with_codes, seen.labels, labels.codes, factors)


class _LabelTotals(NamedTuple):
    """Sorted labels, and the weight of each."""

    labels: NDArray[Any]
    totals: Floats

    @classmethod
    def of(cls, block: Block) -> Self:
        labels, codes = block.y
        return cls(labels, sum_by_code(codes, len(labels), block.weights))

    def merge(self, other: Self) -> Self:
        is_mixed = (self.labels.dtype.kind in "biuf") != (other.labels.dtype.kind in "biuf")
        both = np.concatenate([self.labels, other.labels], dtype=object if is_mixed else None)
        labels, codes = encode_labels(both, None)
        totals = np.bincount(codes, np.concatenate([self.totals, other.totals]))
        return type(self)(labels, totals.astype(np.float64))


def _with_labels(block: Block) -> Block:
    return block._replace(y=encode_labels(block.y, block.X.shape[0]))


def _with_codes(block: Block, labels: NDArray[Any], codes: Codes, factors: Floats | None) -> Block:
    (own_labels, own_codes), weights = block.y, block.weights
    positions = Labels(own_labels, np.arange(len(own_labels), dtype=np.int32)).codes_among(
        labels, "y", "an earlier pass"
    )
    if factors is not None:
        weights = look_up(factors[positions], own_codes) * (1 if weights is None else weights)
    y = look_up(codes[positions], own_codes)
    return block._replace(X=for_many_passes(block.X), y=y, weights=weights)
