"""Brings the vectors of a data set, and some chosen rows of its X, to this process."""

from functools import partial
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.sizeof import sizeof
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices
from pyml._source import Block, Blocks, Gathered
from pyml._source.memory import rows_in_order, shape_of


def gather(blocks: Blocks[Block]) -> Gathered:
    """The blocks in the result refuse to be read if their vectors have changed since."""
    found = blocks.map(_vectors).collect()
    if not any(found):
        raise ValueError("X has no rows.")
    _, _, n_bytes, targets, weights = zip(*filter(None, found), strict=True)
    if weights[0] is not None and not any(part.any() for part in weights):
        raise ValueError("sample_weight is zero in every row.")
    blocks = blocks.kept(sum(n_bytes)).map(_unchanged, each=[part and part[1] for part in found])
    sizes = [part[0] if part else 0 for part in found]
    y, joined = (
        None if parts[0] is None else np.concatenate(parts) for parts in (targets, weights)
    )
    return Gathered(blocks, sizes, y, joined, partial(_take_all, blocks, sizes))


def _take_all(blocks: Blocks[Block], sizes: list[int], rows: Indices) -> Data:
    starts = np.cumsum([0, *sizes[:-1]])
    by_block = np.split(rows, rows.searchsorted(starts[1:]))
    local = [own - start for own, start in zip(by_block, starts, strict=True)]
    parts = [part for part in blocks.map(_take, each=local).collect() if part is not None]
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")
    from dask.dataframe.dispatch import concat  # unites the levels of categorical columns

    return concat(parts)


def _vectors(block: Block) -> tuple[int, str, int, Any, Floats | None]:
    return shape_of(block.X)[0], _token(block), sizeof(block.X), block.y, block.weights


def _token(block: Block) -> str:
    y = block.y if block.y is None or block.y.dtype != object else block.y.astype(str)
    vectors = [
        vector if vector is None else np.ascontiguousarray(vector) for vector in (y, block.weights)
    ]
    return str(tokenize(shape_of(block.X), *vectors))


def _unchanged(block: Block, token: str | None) -> Block:
    if _token(block) != token:
        raise ValueError(
            "The rows differ from one pass to the next, as they may after a shuffle or a join. "
            "Persist the data, or write them to a file first."
        )
    return block


def _take(block: Block, rows: Indices) -> Data:
    return rows_in_order(block.X, rows)
