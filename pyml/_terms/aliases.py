"""Leaves out the 0/1 terms that repeat what other terms say, as R does.

Two columns often have their gaps in the same rows, and each town lies in one region. A term for
each would leave the fit without unique weights, and so without standard errors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Floats
from pyml._data import GAP
from pyml._linalg import make_design
from pyml._source import Block, Source, add
from pyml._terms.terms import Terms

MOST_TERMS = 2048  # wider fits give no standard errors
# Of a term's sum of squares. One row in a billion leaves more, and rounding far less.
LEAST_UNEXPLAINED = 1e-10


def without_aliases(terms: Terms, source: Source) -> Terms:
    """It takes a pass over the rows. Of terms that depend on each other, the last one goes.

    Numbers count as the first, and gaps and calendar parts as the last.
    """
    coding = terms.coding
    assert coding is not None
    if not terms.coded or len(terms.widths) == 1 or terms.n_columns > MOST_TERMS:
        return terms
    meanings = terms.meanings
    is_last = np.array([value == GAP or k >= terms.columns.n_features for k, value in meanings])
    may_go = is_last | [k in coding.references or k in coding.closed for k, _ in meanings]
    order = np.append(terms.n_columns, np.lexsort((is_last, may_go)))  # the ones come first
    gram = source.blocks.map(_gram, shared=terms).reduce(add)
    aliased = order[~_is_independent(gram[np.ix_(order, order)])].tolist()
    omitted: list[Any] = [meanings[term] for term in aliased if may_go[term]]
    return terms if len(omitted) == len(meanings) else Terms(terms.columns, coding.without(omitted))


def _gram(block: Block, terms: Terms) -> Floats:
    """Of the centred terms and a column of ones, in which every row of positive weight counts 1."""
    assert terms.coding is not None
    matrix, centre = terms.encode(block.X), np.zeros(terms.n_columns)
    if not sparse.issparse(matrix):
        numbered = np.setdiff1d(np.arange(len(terms.starts)), list(terms.coding.indicated))
        centre[terms.starts[numbered]] = (terms.coding.mean / terms.coding.scale)[numbered]
    design = make_design(matrix, block.threads, centre)
    return design.gram(None if block.weights is None else np.sign(block.weights))


def _is_independent(gram: Floats) -> NDArray[np.bool_]:
    """Whether each column adds to the span of the earlier ones, by Cholesky without pivoting."""
    root, is_independent = np.zeros(gram.shape), np.zeros(len(gram), bool)
    with np.errstate(all="ignore"):  # the fit itself reports values that are out of range
        for j in range(len(gram)):
            unexplained = gram[j, j:] - root[:j, j] @ root[:j, j:]
            if unexplained[0] > LEAST_UNEXPLAINED * gram[j, j]:
                root[j, j:], is_independent[j] = unexplained / np.sqrt(unexplained[0]), True
    return is_independent
