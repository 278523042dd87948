"""Reads .npy files a block at a time."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np

from pyml._core.arrays import Data
from pyml._data import check_integer
from pyml.distributed._runner import new_name

BLOCK_BYTES = 2**26


def read_npy(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], block_rows: int | None = None
) -> Data:
    """A Dask array of the rows in one .npy file, or in several, one after another.

    Each task maps just its own rows. On a cluster, the workers must see the same paths.

    Parameters
    ----------
    paths : path or sequence of paths
    block_rows : int, optional
        By default, as many rows as take 64 MiB.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ValueError("paths is empty.")
    files = [_read_file(Path(path).absolute(), block_rows) for path in listed]
    return da.concatenate(files)


def _read_file(path: Path, block_rows: int | None) -> Data:
    whole = np.load(path, mmap_mode="r")
    if not isinstance(whole, np.ndarray) or whole.ndim not in (1, 2):
        raise ValueError(f"{path} must hold one vector or matrix.")
    if block_rows is None:
        block_rows = max(1, BLOCK_BYTES // max(whole[:1].nbytes, 1))
    starts = range(0, max(len(whole), 1), check_integer("block_rows", block_rows))
    name, others = new_name("read-npy"), (0,) * (whole.ndim - 1)
    graph = {
        (name, i, *others): (partial(_read_rows, path, start, start + block_rows),)
        for i, start in enumerate(starts)
    }
    sizes = tuple(min(block_rows, len(whole) - start) for start in starts)
    chunks = sizes, *((size,) for size in whole.shape[1:])
    return da.Array(graph, name, chunks, whole.dtype)


def _read_rows(path: Path, start: int, stop: int) -> Data:
    return np.asarray(np.load(path, mmap_mode="r")[start:stop])
