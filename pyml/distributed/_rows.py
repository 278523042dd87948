"""Brings the vectors of a data set, and some chosen rows of its X, to this process."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from dask.base import tokenize
from dask.sizeof import sizeof
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices
from pyml._source.memory import take_rows
from pyml.distributed._blocks import Blocks
from pyml.distributed._dataset import Block, Dataset


@dataclass(frozen=True)
class Gathered:
    """y and the weights of all rows. `blocks` refuse to be read if theirs have changed since."""

    blocks: Blocks[Block]
    sizes: list[int]
    y: Data
    weights: Floats | None

    @classmethod
    def of(cls, data: Dataset) -> Self:
        found = data.blocks.map(_vectors).collect()
        if not any(found):
            raise ValueError("X has no rows.")
        _, _, n_bytes, targets, weights = zip(*filter(None, found), strict=True)
        if weights[0] is not None and not any(part.any() for part in weights):
            raise ValueError("sample_weight is zero in every row.")
        tokens = [part and part[1] for part in found]
        return cls(
            data.blocks.kept(sum(n_bytes)).map(_unchanged, each=tokens),
            [part[0] if part else 0 for part in found],
            None if targets[0] is None else np.concatenate(targets),
            None if weights[0] is None else np.concatenate(weights),
        )

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def take(self, rows: Indices) -> Data:
        """Some rows of X, listed in rising order, in the type of its blocks."""
        starts = np.cumsum([0, *self.sizes])
        by_block = np.split(rows, rows.searchsorted(starts[1:-1]))
        local = [own - start for own, start in zip(by_block, starts, strict=False)]
        parts = [part for part in self.blocks.map(_take, each=local).collect() if part is not None]
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts)
        if sparse.issparse(parts[0]):
            return sparse.vstack(parts, "csr")
        from dask.dataframe.dispatch import concat  # unites the levels of categorical columns

        return concat(parts)


def _vectors(block: Block) -> tuple[int, str, int, Any, Floats | None]:
    return block.X.shape[0], _token(block), sizeof(block.X), block.y, block.weights


def _token(block: Block) -> str:
    y = block.y if block.y is None or block.y.dtype != object else block.y.astype(str)
    vectors = [
        vector if vector is None else np.ascontiguousarray(vector) for vector in (y, block.weights)
    ]
    return str(tokenize(block.X.shape, *vectors))


def _unchanged(block: Block, token: str | None) -> Block:
    if _token(block) != token:
        raise ValueError(
            "The rows differ from one pass to the next, as they may after a shuffle or a join. "
            "Persist the data, or write them to a file first."
        )
    return block


def _take(block: Block, rows: Indices) -> Data:
    return take_rows(block.X, rows)
