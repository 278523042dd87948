"""Lines up X, y and the weights, block by block."""

from dataclasses import dataclass, replace
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import is_dask_collection

from pyml._core.arrays import Data
from pyml._data import check_features, open_table
from pyml._source import Block, overlaps  # noqa: F401
from pyml.distributed._alignment import read_blocks, whole_rows
from pyml.distributed._blocks import DaskBlocks
from pyml.distributed._runner import Runner


@dataclass(frozen=True)
class Dataset:
    """The input of one fit."""

    blocks: DaskBlocks[Block]
    n_columns: int
    names: list[str] | None
    dense_form: tuple[float, np.dtype[Any]] | None = None

    @classmethod
    def of(
        cls,
        runner: Runner,
        X: Data,
        y: Data = None,
        sample_weight: Data = None,
        measure: bool = False,
    ) -> Self:
        X = check_collection(X)
        data = cls(read_blocks(runner, X, y, sample_weight, measure), *columns_of(X))
        if isinstance(X, da.Array) and isinstance(meta_from_array(X), np.ndarray):
            return replace(data, dense_form=(X.shape[0], X.dtype))
        return data

    def numeric(self) -> Self:
        """With X as a checked matrix."""
        return replace(self, blocks=self.blocks.map(_numeric))


def check_collection(X: Data) -> Data:
    """X as a Dask DataFrame, or as a Dask array with whole rows in each block."""
    if not isinstance(X, da.Array) and not (is_dask_collection(X) and hasattr(X, "ndim")):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. "
            "For data in memory, call the model's own methods."
        )
    if X.ndim != 2 or not columns_of(X)[0] > 0:
        raise ValueError("X must have 2 dimensions and a known, positive number of columns.")
    return whole_rows(X)


def columns_of(X: Data) -> tuple[int, list[str] | None]:
    """The number and the names of a collection's columns."""
    if isinstance(X, da.Array):
        return X.shape[1], None
    return len(X.columns), open_table(example_frame(X, 0)).names if len(X.columns) else None


def example_frame(X: Data, value: float) -> Data:
    """One row with the labels of a Dask frame. Columns keep any type that holds `value`."""
    import pandas as pd

    def column(dtype: Any) -> Data:
        kinds = "f" if np.isnan(value) else "fiub"
        return np.full(
            1, value, dtype if isinstance(dtype, np.dtype) and dtype.kind in kinds else float
        )

    return pd.DataFrame(dict(enumerate(map(column, X.dtypes)))).set_axis(X.columns, axis=1)


def _numeric(block: Block) -> Block:
    return block._replace(X=check_features(block.X)[0])
