"""t-SNE's repulsion in the plane, from one potential on a grid.

The potential is the sum over points of q = 1 / (1 + d^2), and the repulsion is minus half its
gradient. Points are spread with cubic B-splines, and convolved with q by FFT.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from pyml._core.arrays import Singles
from pyml._core.parallel import map_in_threads
from pyml.manifold._barnes_hut import BarnesHut
from pyml.manifold._splines import bounds, read, spread

WIDEST_SPACING = 0.4
FEWEST_CELLS = 24
MARGIN = 10  # nodes: the splines' own four, and room for the ripple where the kernel wraps around
LINES_PER_TASK = 64


@dataclass(frozen=True)
class _Kernel:
    """The spectrum of q - floor. In a small map q is nearly 1, and float32 would lose its slope."""

    spacing: float
    n_nodes: int
    floor: float
    spectrum: Singles

    @classmethod
    def of(cls, spacing: float, n_nodes: int) -> "_Kernel":
        steps = np.arange(n_nodes + 1)
        squares = (spacing * steps) ** 2
        floor = 1 / (1 + squares[-1])
        # The kernel is even, so a cosine transform of one quadrant is its Fourier transform.
        quadrant = fft.dctn(1 / (1 + squares + squares[:, None]) - floor, type=1)
        smoothing = ((2 + np.cos(np.pi * steps / n_nodes)) / 3) ** 2  # by spreading, then reading
        quadrant /= smoothing * smoothing[:, None]
        return cls(spacing, n_nodes, floor, np.hstack([quadrant, quadrant[:, -2:0:-1]], dtype="f4"))


class GridRepulsion:
    """A map that would need over `most_nodes` on each side goes to the tree instead."""

    def __init__(self, most_nodes: float, tree: BarnesHut, threads: int) -> None:
        self._most_nodes, self._tree, self._threads = most_nodes, tree, threads
        self._kernel: _Kernel | None = None

    def repel(self, positions: Singles, out: Singles) -> float:
        """Write each point's sum of q^2 * gap, and return the sum of q over all pairs."""
        origin, span = bounds(positions)
        # Spacings and sizes come from ladders, so that a kernel serves for many steps.
        spacing = min(WIDEST_SPACING, 2.0 ** math.frexp(max(span, 1e-6) / FEWEST_CELLS / 2)[1])
        if span / spacing > self._most_nodes:
            return self._tree.repel(positions, out)
        n_nodes = 4 * fft.next_fast_len(math.ceil((span / spacing + MARGIN) / 4), real=True)
        kernel = self._kernel
        if kernel is None or kernel.spacing != spacing or not 0 <= kernel.n_nodes - n_nodes <= 8:
            kernel = self._kernel = _Kernel.of(spacing, n_nodes)
        masses = np.zeros((kernel.n_nodes, kernel.n_nodes), np.float32)
        spread(positions, origin, spacing, masses)
        potential, n = self._convolve(masses, kernel.spectrum), len(positions)
        total = read(positions, origin, spacing, potential, -0.5, out, self._threads)
        return total + kernel.floor * n * n - n

    def _convolve(self, masses: Singles, spectrum: Singles) -> Singles:
        """In place, padded to twice the size. The padding is never transformed along its rows."""
        n = len(masses)
        waves = np.empty((n, n + 1), np.complex64)

        def forward(rows: slice) -> None:
            waves[rows] = fft.rfft(masses[rows], 2 * n)

        def filter_columns(columns: slice) -> None:
            both = fft.fft(waves[:, columns].T, 2 * n)
            both *= spectrum[columns]
            waves[:, columns] = fft.ifft(both, overwrite_x=True)[:, :n].T

        def backward(rows: slice) -> None:
            masses[rows] = fft.irfft(waves[rows], 2 * n)[:, :n]

        n_tasks = 2 ** int(math.log2(max(1, n / LINES_PER_TASK)))
        step = 8 * math.ceil((n + 1) / n_tasks / 8)
        for stage, length in (forward, n), (filter_columns, n + 1), (backward, n):
            lines = [slice(start, start + step) for start in range(0, length, step)]
            map_in_threads(stage, lines, self._threads)
        return masses
