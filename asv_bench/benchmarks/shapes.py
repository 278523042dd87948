"""Shapes whose true form is known, so that a map's faults can be seen and counted.

Each takes a number of rows and a generator, and returns the points and a value to colour them by.
"""

from collections.abc import Callable

import numpy as np

from .data import Table

TURN = 2 * np.pi


def helix(n_rows: int, _: np.random.Generator) -> Table:
    t = np.linspace(0, 1, n_rows)
    return np.column_stack([np.cos(5 * TURN * t), np.sin(5 * TURN * t), 1.5 * t]), t


def spiral(n_rows: int, _: np.random.Generator) -> Table:
    """Its rows lie seven times as densely at the centre as at the rim."""
    t = np.linspace(0.15, 1, n_rows)
    return 2 * t[:, None] * np.column_stack([np.cos(4 * TURN * t), np.sin(4 * TURN * t)]), t


def circle(n_rows: int, rng: np.random.Generator) -> Table:
    t = rng.random(n_rows)
    return np.column_stack([np.cos(TURN * t), np.sin(TURN * t)]), t


def trefoil(n_rows: int, rng: np.random.Generator) -> Table:
    t = TURN * rng.random(n_rows)
    x, y = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t)
    return np.column_stack([x, y, np.sin(3 * t)]) / 2, t


def linked_rings(n_rows: int, rng: np.random.Generator) -> Table:
    ring, t = circle(n_rows, rng)
    is_second = np.arange(n_rows) % 2
    x, y = ring.T
    return np.column_stack([x + is_second, y * (1 - is_second), y * is_second]), t + is_second


def wave(n_rows: int, rng: np.random.Generator) -> Table:
    """An open curve that winds through 20 columns."""
    t = rng.random(n_rows)
    return np.sin(t[:, None] * rng.uniform(3, 25, 20) + rng.uniform(0, TURN, 20)) / 2, t


def tree(n_rows: int, rng: np.random.Generator) -> Table:
    """Seven straight branches in 20 columns. Each ends where two more begin, or in a leaf."""
    steps = rng.normal(0, 20**-0.5, (7, 20))
    roots = np.zeros_like(steps)
    for branch in range(1, 7):
        roots[branch] = (roots + steps)[(branch - 1) // 2]
    branches = rng.integers(0, 7, n_rows)
    return roots[branches] + rng.random((n_rows, 1)) * steps[branches], branches


def swiss_roll(n_rows: int, rng: np.random.Generator) -> Table:
    t = 0.75 * TURN * (1 + 2 * rng.random(n_rows))
    return np.column_stack([t * np.cos(t), 21 * rng.random(n_rows), t * np.sin(t)]) / 10, t


def s_curve(n_rows: int, rng: np.random.Generator) -> Table:
    t = 1.5 * TURN * (rng.random(n_rows) - 0.5)
    return np.column_stack([np.sin(t), 2 * rng.random(n_rows), np.sign(t) * (np.cos(t) - 1)]), t


def torus(n_rows: int, rng: np.random.Generator) -> Table:
    around, across = TURN * rng.random((2, n_rows))
    radii = 1 + 0.25 * np.cos(across)
    x, y = radii * np.cos(around), radii * np.sin(around)
    return np.column_stack([x, y, 0.25 * np.sin(across)]), around


def helix_and_ball(n_rows: int, rng: np.random.Generator) -> Table:
    curve, t = helix(n_rows // 2, rng)
    ball = rng.normal(4, 0.3, (n_rows - len(curve), 3))
    return np.vstack([curve, ball]), np.append(t, np.full(len(ball), 1.2))


def blobs(n_rows: int, rng: np.random.Generator) -> Table:
    """Forty groups of unequal size that no neighbour joins."""
    labels = rng.choice(40, n_rows, p=rng.dirichlet(np.full(40, 5)))
    return rng.normal(size=(40, 10))[labels] + rng.normal(0, 0.05, (n_rows, 10)), labels


SHAPES: dict[str, Callable[[int, np.random.Generator], Table]] = {
    shape.__name__.replace("_", " "): shape
    for shape in (
        *(helix, spiral, circle, trefoil, linked_rings, wave, tree),
        *(swiss_roll, s_curve, torus, helix_and_ball, blobs),
    )
}


def sample(name: str, n_rows: int = 3000, noise: float = 0.02, seed: int = 0) -> Table:
    """Every shape is about one unit in radius, and `noise` is the deviation in each column."""
    rng = np.random.default_rng(seed)
    X, colours = SHAPES[name](n_rows, rng)
    noisy = X + rng.normal(0, noise, X.shape)
    order = rng.permutation(n_rows)  # quality figures look at the first rows
    return noisy[order], colours[order]
