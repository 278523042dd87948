"""Restates sets of levels as sets of bytes, which is what the byte kernel can test."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Indices

MAX_LEVELS = 255  # whose bins fit in a byte, beside the bin for missing values
MAX_TABLE_BYTES = 2**28  # a cache must not dwarf the model; with more, the trees are walked


class ByteSets(NamedTuple):
    """`is_member[set, byte]` tells whether a set holds the rows that have this byte.

    A narrow set tests a level's bin + 128. A wide one, which names a level past MAX_LEVELS, tests
    one bit of a byte that is looked up for each row: `looked_up` says which byte, or is -1.

    `wide_columns` has for each column with wide sets its number, its levels and a width. In its
    stretch of `level_bits` each level has that many bytes, and a last row serves all other values.
    """

    is_member: NDArray[np.uint8]
    looked_up: Indices
    wide_columns: Indices
    level_bits: NDArray[np.uint8]


def byte_sets(columns: Indices, counts: Indices, levels: Codes) -> ByteSets | None:
    """Set i belongs to columns[i], and names the next counts[i] of `levels`."""
    owners = np.repeat(np.arange(len(counts)), counts)
    is_wide = np.bincount(owners[levels >= MAX_LEVELS], minlength=len(counts)) > 0
    if is_wide.sum() * (int(levels.max(initial=0)) // 8) > MAX_TABLE_BYTES:
        return None
    is_member, looked_up = np.zeros((len(counts), 256), np.uint8), np.full(len(counts), -1)
    is_member[owners, (levels + 129) % 256] = 1
    bytes_with_bit = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little")
    shapes, tables, n_bytes = [], [np.empty(0, np.uint8)], 0
    for column in np.unique(columns[is_wide]):
        is_own = is_wide & (columns == column)
        byte, bit = np.divmod(np.arange(is_own.sum()), 8)
        is_member[is_own], looked_up[is_own] = bytes_with_bit[bit], n_bytes + byte
        named, width = levels[is_own[owners]].astype(np.intp), byte[-1] + 1
        table = np.zeros((named.max() + 2) * width, np.uint8)
        cells = named * width + np.repeat(byte, counts[is_own])
        np.add.at(table, cells, np.repeat((1 << bit).astype(np.uint8), counts[is_own]))
        shapes.append((column, named.max() + 1, width))
        tables.append(table)
        n_bytes += width
    wide_columns = np.array(shapes, np.intp).reshape(-1, 3)
    return ByteSets(is_member, looked_up, wide_columns, np.concatenate(tables))
