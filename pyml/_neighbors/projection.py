"""Wide rows are searched through their leading directions, and the best are then measured whole."""

from typing import Annotated, Self

import numpy as np

from pyml._core.arrays import Floats, Matrix, Singles
from pyml._distances.projection import project_singles
from pyml._state import Record, Sizes, record

FEWEST_COLUMNS, N_AXES, SAMPLED_ROWS = 256, 112, 2000


@record("neighbors.projection")
class Projection(Record):
    """A search for k neighbours takes `oversampling` times as many candidates from it."""

    origin: Annotated[Floats, "finite[w]"]
    axes: Annotated[Floats, "finite[a, w]"]
    oversampling: float = 1.0

    def is_sound(self, sizes: Sizes) -> bool:
        return 1 <= self.oversampling <= sizes["n"]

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

    def project(self, X: Matrix, threads: int) -> Singles:
        """Rows beyond the range of float32 land anywhere."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores, is_finite = project_singles(X, self.origin, self.axes, threads)
        return np.asarray(scores if is_finite else np.nan_to_num(scores))
