"""Wide rows are searched through their leading directions, and the best are then measured whole."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Matrix, Singles
from pyml._distances.projection import project_singles
from pyml._state import Record, Sizes, record

FEWEST_COLUMNS, N_AXES, SAMPLED_ROWS = 256, 112, 2000
# On images, rows beyond these are under 1% of all, and have lost a tenth of their neighbours.
MOST_RIVALS, MOST_EXCESS = 0.6, 2.0
ROUNDING = 1.01


@record("neighbors.projection")
class Projection(Record):
    """A search for k neighbours takes `oversampling` times as many candidates from it.

    `usual_excess` is the median ratio of two squared distances of a row: to its k-th neighbour in
    full, and to its last candidate in the projection.
    """

    origin: Annotated[Floats, "finite[w]"]
    axes: Annotated[Floats, "finite[a, w]"]
    oversampling: float = 1.0
    usual_excess: float = np.inf

    def is_sound(self, sizes: Sizes) -> bool:
        return 1 <= self.oversampling <= sizes["n"] and self.usual_excess >= 1 and self.scale > 0

    @classmethod
    def of(cls, sample: Floats) -> Self:
        """One power iteration is enough, since `oversampling` is measured afterwards."""
        origin = np.median(sample[::20], axis=0)
        sample = sample - origin
        sizes = np.abs(sample).max(axis=1)
        unit = np.median(sizes) or 1.0
        # A far row counts no more than the others.
        rows = (sample / np.maximum(sizes, unit)[:, None]).astype(np.float32)
        axes = np.linalg.qr((rows[:N_AXES] @ rows.T @ rows).T)[0].T
        return cls(origin, axes.astype(np.float64) / unit)

    @cached_property
    def scale(self) -> float:
        """The axes are orthogonal, and all have this length."""
        return float(np.hypot.reduce(self.axes[0]))

    def doubts(self, projected: Floats, whole: Floats, radii: Floats) -> NDArray[np.bool_]:
        """Which queries may have neighbours beyond their lists of candidates.

        The arguments are squared distances: to the candidates in the projection (rising) and in
        full, and to the k-th nearest of them. A projection only shortens distances, so no unlisted
        row is nearer than the list's end. It is a neighbour only if it has lost little, and the
        candidates show how often that happens.
        """
        ends, radii = projected[:, -1:], radii[:, None]
        n_rivals = np.count_nonzero(ends + (whole - projected) < radii, axis=1)
        n_found = np.count_nonzero(whole <= radii * (1 + 1e-5), axis=1)
        # A group that is set apart only in other directions has no member among the candidates.
        is_hidden = radii[:, 0] / (MOST_EXCESS * self.usual_excess) > ends[:, 0]
        is_rounded_away = ends[:, 0] > ROUNDING * whole[:, -1]
        return np.asarray((n_rivals > MOST_RIVALS * n_found) | is_hidden | is_rounded_away)

    def project(self, X: Matrix, threads: int) -> Singles:
        """Rows beyond the range of float32 land anywhere."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores, is_finite = project_singles(X, self.origin, self.axes, threads)
        return np.asarray(scores if is_finite else np.nan_to_num(scores))
