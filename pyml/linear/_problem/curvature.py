"""The Hessian of a loss on some rows, H = sum_i B_i (x) a_i a_i', where a_i = (x_i - centre, 1).

B_i is row i's weighted Hessian by its scores. A mask in the shape of theta chooses entries of H,
which are then taken in row-major order.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._linalg import Design
from pyml._linalg.blas import paired_products
from pyml._linalg.strips import row_products
from pyml._sampling import sample_rows

Mask: TypeAlias = NDArray[np.bool_]

SLICE_VALUES, FEWEST_SLICE_ROWS = 2**17, 512  # 1 MB stays in cache; fewer rows would starve BLAS
MOST_PRODUCT_ROWS = 2048  # in a slice of Z, which must outweigh its Gram matrix
FEWEST_SKIPPING_COLUMNS = 128  # copying a shorter row costs as much as its products
MAX_SAMPLED_SHARE = 2 / 3  # copying more rows would cost what it saves


class Curvature(NamedTuple):
    """B_i has this `diagonal`, and off it minus the outer product of `coupling` with itself."""

    design: Design
    y: NDArray[Any]
    diagonal: Floats
    coupling: Floats | None

    def column_sums(self) -> tuple[Floats, Floats]:
        """In the shape of theta: the intercepts' rows of H, and its diagonal."""
        sums, squares = np.empty((2, self.diagonal.shape[1], self.design.n_columns + 1))
        for k, weights in enumerate(self.diagonal.T):
            sums[k, :-1], squares[k, :-1], _, _ = self.design.column_sums(weights.copy())
            sums[k, -1] = squares[k, -1] = weights.sum()
        return sums, squares

    def matrices(self, masks: list[Mask], share: float = 1.0) -> list[Floats]:
        """H in each mask. A lone output samples this `share` of the rows, where it is curved."""
        design, used = self._narrowed(np.vstack(masks))
        return [self._matrix(design, mask[:, used], share) for mask in masks]

    def products(self, mask: Mask, vectors: Floats) -> tuple[Floats, Floats]:
        """V H and V H V'. Unlike H itself, they lose no digits where columns nearly cancel."""
        design, used = self._narrowed(mask)
        outputs = np.flatnonzero(mask.any(axis=1))
        mask = mask[outputs][:, used]
        directions = np.zeros((len(vectors), *mask.shape))
        directions[:, mask] = vectors
        flat = directions.reshape(-1, mask.shape[1])
        cross, inner = np.zeros(flat.shape), np.zeros((len(vectors), len(vectors)))
        for rows in row_slices(design.n_rows, len(flat)):
            part = design.take_rows(rows)
            moves = part.product(flat[:, :-1], flat[:, -1].copy())
            moves = moves.reshape(part.n_rows, len(vectors), len(outputs))
            if self.coupling is None or len(outputs) == 1:
                pulls = moves * self.diagonal[rows, None, outputs]
            else:
                moves, pulls = _coupled(moves, self.coupling[rows], outputs)
            inner += np.tensordot(pulls, moves, axes=([0, 2], [0, 2]))
            factors = pulls[:, :, : len(outputs)].reshape(part.n_rows, -1)
            cross += np.column_stack([part.transposed_product(factors), factors.sum(axis=0)])
        return cross.reshape(directions.shape)[:, mask], inner

    def _narrowed(self, mask: Mask) -> tuple[Design, Mask]:
        """The design on the columns in use, of which it needs at least one."""
        used = np.append(mask[:, :-1].any(axis=0), True)
        used[0] |= not used[:-1].any()
        kept = np.flatnonzero(used[:-1])
        return self.design if used.all() else self.design.take_columns(kept), used

    def _matrix(self, design: Design, mask: Mask, share: float) -> Floats:
        outputs, columns = np.nonzero(mask)
        if outputs[0] == outputs[-1]:
            gram = _weighted_gram(design, self.diagonal[:, outputs[0]], share)
            return gram.copy() if len(columns) == len(gram) else gram[columns].take(columns, axis=1)
        matrix = np.zeros((len(outputs), len(outputs)))
        if self.coupling is not None:
            # Z'Z, where Z has the column a[:, j] * coupling[:, k] for each chosen entry (k, j).
            fewest = int(np.clip(4 * len(outputs), FEWEST_SLICE_ROWS, MOST_PRODUCT_ROWS))
            for rows in row_slices(design.n_rows, len(outputs), fewest):
                part = design.take_rows(rows)
                features = np.ones((design.n_columns + 1, part.n_rows))
                features[:-1] = part.dense_columns(np.arange(design.n_columns))
                coupling = self.coupling[rows].T.copy()
                products = paired_products(features, columns, coupling, outputs, design.threads)
                matrix -= row_products(products, None, design.threads)
        bounds = np.searchsorted(outputs, np.arange(len(mask) + 1))
        for k, weights in enumerate(self.diagonal.T):
            own = slice(bounds[k], bounds[k + 1])
            matrix[own, own] = _weighted_gram(design, weights, 1.0)[columns[own]][:, columns[own]]
        return matrix


def _weighted_gram(design: Design, weights: Floats, share: float) -> Floats:
    if share < MAX_SAMPLED_SHARE and weights.any():
        drawn, boost = sample_rows(weights, math.ceil(share * design.n_rows))
        design, weights = design.take_rows(drawn), weights[drawn] * boost
    elif design.n_columns > FEWEST_SKIPPING_COLUMNS:
        curved = np.flatnonzero(weights)  # beyond a margin, rows have no curvature
        if 0 < len(curved) < MAX_SAMPLED_SHARE * design.n_rows:
            design, weights = design.take_rows(curved), weights[curved]
    return design.gram(weights.copy())


def _coupled(moves: Floats, coupling: Floats, outputs: Indices) -> tuple[Floats, Floats]:
    """Moves z of shape (rows, vectors, outputs), less their mean; and B z = w p (z - p'z).

    Outputs that do not move are merged into one, which is added last.
    """
    roots = coupling.sum(axis=1, keepdims=True)
    shares = np.column_stack([coupling[:, outputs], np.delete(coupling, outputs, 1).sum(axis=1)])
    shares /= np.where(roots > 0, roots, 1)
    moves = np.pad(moves, [(0, 0), (0, 0), (0, 1)])
    # Measured from the likeliest class, the mean cancels no digits where that class is certain.
    moves -= np.take_along_axis(moves, shares.argmax(axis=1)[:, None, None], axis=2)
    moves -= moves @ shares[:, :, None]
    return moves, moves * (roots**2 * shares)[:, None]


def row_slices(n_rows: int, row_length: int, fewest: int = FEWEST_SLICE_ROWS) -> list[slice]:
    step = max(SLICE_VALUES // row_length, fewest)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
