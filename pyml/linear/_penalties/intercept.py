"""A penalised intercept is fitted as the weight of one more column, of ones."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pyml._linalg import CodedMatrix
from pyml._source import Block
from pyml.linear._solvers import Solution, Start


def with_ones(block: Block) -> Block:
    if isinstance(block.X, CodedMatrix):
        return block._replace(X=block.X.with_ones())
    X, ones = block.X, np.ones((block.X.shape[0], 1), block.X.dtype)
    is_dense = isinstance(X, np.ndarray)
    return block._replace(X=np.hstack([X, ones]) if is_dense else sparse.hstack([X, ones], "csr"))


def as_weight(start: Start) -> Start:
    if start.coef is None:
        return start
    intercept = np.zeros(len(start.coef)) if start.intercept is None else start.intercept
    return Start(np.column_stack([start.coef, intercept]))


def as_intercept(solution: Solution) -> Solution:
    coef, history = solution.coef, solution.history
    if history is not None and history.weights is not None:
        history = replace(history, weights=history.weights[..., :-1], bias=history.weights[..., -1])
    return solution._replace(coef=coef[:, :-1].copy(), intercept=coef[:, -1], history=history)
