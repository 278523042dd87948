"""Hessians of a classifier's mean loss, in the coordinates of theta."""

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._linalg import DenseDesign, Design
from pyml.linear._problem.class_rows import ClassProblem, Curvature

SLICE_VALUES = 2**17


def weighted_gram(design: Design, weights: Floats, lever: Floats) -> Floats:
    """The weighted Gram matrix of [design - lever, 1]."""
    gram = design.gram(np.ascontiguousarray(weights))
    shift = np.append(lever, 0)
    gram -= np.outer(shift, gram[-1])
    gram -= np.outer(gram[:, -1], shift)
    return gram


def hessian_diagonal(problem: ClassProblem, theta: Floats) -> Floats:
    """The diagonal on all rows, in the shape of theta."""
    curvature = problem.curvature(theta, slice(None))
    lever, by_output = problem.mean_loss.lever, curvature.by_output()
    diagonal = np.empty((by_output.shape[1], len(lever) + 1))
    for k, weights in enumerate(by_output.T):
        sums, squares, _, _ = curvature.design.column_sums(np.ascontiguousarray(weights))
        total = weights.sum()
        diagonal[k] = np.append(squares - lever * (2 * sums - lever * total), total)
    return np.maximum(diagonal, 0)


def sampled_hessian(
    problem: ClassProblem, theta: Floats, n_rows: int, chosen: NDArray[np.bool_]
) -> Floats:
    """The `hessian` as about `n_rows` rows estimate it."""
    return hessian(problem, problem.sampled_curvature(theta, n_rows), chosen)


def hessian(problem: ClassProblem, curvature: Curvature, chosen: NDArray[np.bool_]) -> Floats:
    """The Hessian in the entries of theta that are `chosen`, in row-major order."""
    design, lever = curvature.design, problem.mean_loss.lever
    used = np.flatnonzero(chosen[:, :-1].any(axis=0))
    if len(used) < len(lever):
        kept = used if len(used) else np.zeros(1, np.intp)
        design, lever = design.take_columns(kept), lever[kept]
        chosen = chosen[:, np.append(kept, -1)]
    outputs, columns = np.nonzero(chosen)
    matrix = np.zeros((len(outputs), len(outputs)))
    if curvature.coupling is not None:
        matrix -= _coupling(design, lever, curvature.coupling, outputs, columns)
    bounds = np.searchsorted(outputs, np.arange(len(chosen) + 1))
    for k, weights in enumerate(curvature.by_output().T):
        own = slice(bounds[k], bounds[k + 1])
        matrix[own, own] = weighted_gram(design, weights, lever)[columns[own]][:, columns[own]]
    return matrix


def _coupling(
    design: Design,
    lever: Floats,
    coupling: Floats,
    outputs: NDArray[np.intp],
    columns: NDArray[np.intp],
) -> Floats:
    """Z'Z, where Z has the column (design - lever, 1)[:, j] * coupling[:, k] for each pair k, j."""
    total = np.zeros((len(outputs), len(outputs)))
    step = max(SLICE_VALUES // len(outputs), 512)
    for start in range(0, design.n_rows, step):
        part = design.take_rows(slice(start, start + step))
        features = np.ones((design.n_columns + 1, part.n_rows))
        features[:-1] = part.dense_columns(np.arange(design.n_columns)) - lever[:, None]
        products = features[columns]
        products *= coupling[start : start + step].T.copy()[outputs]
        total += DenseDesign(products.T, design.threads).gram(None)[:-1, :-1]
    return total
