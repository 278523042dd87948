"""The rows of a GLM: checked targets, offsets and groups beside each block."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Data, Floats, for_many_passes
from pyml._data import check_one_target
from pyml._data.factorize import factorize
from pyml._data.vectors import as_vector, check_length
from pyml._loss.offsets import check_offsets
from pyml._source import Block, Blocks, Source
from pyml.linear._families.base import Family
from pyml.linear._problem import RowProblem


class GlmRows(NamedTuple):
    """`groups` has the codes of each block's rows."""

    blocks: Blocks[Block]
    groups: list[Codes] | None

    @classmethod
    def of(cls, source: Source, family: Family, exposure: Data, offset: Data, groups: Data) -> Self:
        """The vectors are in the order of the rows."""
        rows = source.gather()
        y, weights = check_one_target(rows.y, rows.n_rows)[:, None], rows.weights
        counted = None if weights is None else np.flatnonzero(weights)
        family.check_targets(y if counted is None else y[counted], "y", counted)
        offsets = check_offsets(offset, exposure, y.shape, family.link)
        if offsets is not None and (is_empty := np.isinf(offsets[:, 0])).any():
            # Without exposure a row's mean is zero under any model, so it tells nothing.
            weights = np.ones(len(y)) if weights is None else weights
            if len(wrong := np.flatnonzero(is_empty & (y[:, 0] != 0) & (weights > 0))):
                raise ValueError(f"exposure is 0 in row {wrong[0]}, but y is not.")
            weights, offsets = weights * ~is_empty, np.where(is_empty[:, None], 0, offsets)
        parts = [slice(start, start + n) for start, n in zip(rows.starts, rows.sizes, strict=True)]
        vectors = [[v if v is None else v[part] for v in (y, weights, offsets)] for part in parts]
        codes = None if groups is None else _group_codes(groups, rows.n_rows)
        blocks = rows.blocks.map(_with_vectors, each=vectors)
        return cls(blocks, None if codes is None else [codes[part] for part in parts])

    def problem(self, family: Family, fit_intercept: bool, threads: int) -> RowProblem:
        return RowProblem.of(self.blocks, family.fastest(), fit_intercept, threads)


def _with_vectors(block: Block, vectors: list[Floats | None]) -> Block:
    y, weights, offsets = vectors
    return block._replace(X=for_many_passes(block.X), y=y, weights=weights, offsets=offsets)


def _group_codes(groups: Data, n_rows: int) -> Codes:
    labels = as_vector(np.asarray(groups), "groups")
    check_length(len(labels), n_rows, "groups")
    codes, first_rows = factorize(labels.view(np.int64) if labels.dtype.kind in "mM" else labels)
    for row, label in zip(first_rows, labels[first_rows].tolist(), strict=True):
        if label is None or (label == label) is not True:
            raise ValueError(f"groups has no label in row {row}.")
    return codes
