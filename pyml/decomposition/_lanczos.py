"""Leading eigenvectors of a positive semi-definite operator, by block Lanczos with restarts.

Vectors are rows. See Wu and Simon, "Thick-restart Lanczos method for large symmetric eigenvalue
problems", 2000.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pyml._core.arrays import Floats
from pyml._linalg.strips import strip_product
from pyml.decomposition._goal import DOUBLE, Precision
from pyml.decomposition._subspaces import (
    combine,
    leading_eigenpairs,
    orthonormal_beyond,
    overlaps,
    project_out,
)

BLOCK = 8
MAX_STEPS = 3000
# Eigenvalues under this share of the largest drown in its rounding, until it has been set aside.
RESOLVED_SHARE = 1e-7
NULL_SHARE = 1e-28

Operator = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Lanczos:
    """`draw(count)` gives starting vectors. A residual must fall to `tol` times its eigenvalue.

    An operator that errs by `noise` times its norm gives only the pairs that this leaves to `tol`.
    """

    apply: Operator
    draw: Callable[[int], Floats]
    size: int
    tol: float
    threads: int
    noise: float = 0.0

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """Up to `count` eigenpairs, for a count of at most a quarter of the size."""
        eigenvalues, found, block, largest = np.empty(0), np.empty((0, self.size)), BLOCK, 0.0
        while len(found) < count:
            values, vectors = self._converge(found, count - len(found), block)
            largest = max(largest, values[0])
            if values[0] <= NULL_SHARE * largest:
                break
            # A block finds only as many copies of an eigenvalue as it has vectors.
            tied = values[block - 1 :] > (1 - self.tol) * values[: max(len(values) - block + 1, 0)]
            if tied[:-1].any():
                block = min(4 * block, count)
            else:
                found = np.vstack([found, vectors])
                eigenvalues = np.append(eigenvalues, values)
                if self.noise:
                    break
        return eigenvalues, found

    def _converge(self, aside: Floats, count: int, block: int) -> tuple[Floats, Floats]:
        """The resolved eigenpairs among the first `count` that are orthogonal to `aside`."""
        capacity = min(2 * count + 12 * block, self.size - len(aside) - block)
        known = np.empty((len(aside) + capacity, self.size))
        known[: len(aside)] = aside
        basis, projected = known[len(aside) :], np.zeros((capacity, capacity))
        newest, used = orthonormal_beyond(self.draw(block), aside, self.threads), 0
        resolved_share = max(RESOLVED_SHARE, self.noise / self.tol)
        # A pair takes two vectors or more, so a check that is dear can wait for those.
        linked, next_check = 0, 2 * count // block if 4 * count * count > self.size else 0
        for step in range(MAX_STEPS):
            last, used = slice(used, used + block), used + block
            basis[last], spanned = newest, known[: len(aside) + used]
            image = self.apply(newest)
            project_out(image, aside, self.threads)
            projected[last] = 0
            projected[last, linked:used] = project_out(image, basis[linked:used], self.threads)
            linked = last.start  # but for rounding, an image overlaps only two blocks
            is_full = used + block > capacity
            if used >= count and (is_full or step >= min(next_check, MAX_STEPS - 1)):
                kept = max(count, (used + count - block) // 2) if is_full else count
                values, mixtures = leading_eigenpairs(projected[:used, :used].T, kept, self.threads)
                wanted = max(1, np.count_nonzero(values[:count] > resolved_share * values[0]))
                ends = mixtures[:wanted, last]
                squares = np.sum(ends @ overlaps(image, image, self.threads) * ends, axis=1)
                # What is to be set aside must leave nothing of itself behind.
                limits = self.tol * values[:wanted] if wanted == count else 1e-14 * values[0]
                n_open = int(np.count_nonzero(~(squares <= limits**2)))
                if not n_open:
                    break
                if used * used > self.size:
                    next_check = step + 2 * n_open // block
                if step == MAX_STEPS - 1:
                    message = f"The components did not reach tol={self.tol:g} in {step + 1} steps."
                    warnings.warn(message, ConvergenceWarning, stacklevel=2)
                    break
            newest = orthonormal_beyond(image, spanned, self.threads)
            if is_full:
                basis[:kept] = combine(mixtures, basis[:used], self.threads)
                projected[:kept, :kept], used = np.diag(values), kept
                linked = 0
        return values[:wanted], combine(mixtures[:wanted], basis[:used], self.threads)


def leading_axes(
    gram: Floats, count: int, share: float, precision: Precision, threads: int
) -> tuple[Floats, Floats] | None:
    """Roots of the top eigenvalues, and their vectors: `count`, or enough for a `share` of all.

    None if the least of them drowns in the rounding of the first.
    """
    size, trace = len(gram), gram.trace()
    if not precision.least_variance < trace < precision.most_variance:
        return None
    if share or size < 300 + 6 * count:  # where the measured times cross
        values, axes = leading_eigenpairs(gram, count, threads, share * trace or np.inf)
    else:  # iteration spares a large matrix its reduction to tridiagonal form
        rng = np.random.default_rng(0)
        values, axes = Lanczos(
            lambda rows: strip_product(rows / trace, gram, threads)[0],
            lambda count: rng.standard_normal((count, size)),
            size,
            precision.residual,
            threads,
            noise=DOUBLE.rounding / 2,
        ).leading(count)
        if len(values) < count:
            return None
        values *= trace
    return (np.sqrt(values), axes) if values[-1] > precision.least_ratio * values[0] else None
