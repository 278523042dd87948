"""Leaves out the gap flags and calendar terms that repeat what other terms say.

Two columns often have their gaps in the same rows. A flag for each would leave the fit without
unique weights, and so without standard errors, through no fault of the user's.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Floats
from pyml._linalg import make_design
from pyml._source import Block, Source, add
from pyml._terms.terms import Terms

MOST_TERMS = 2048  # wider fits give no standard errors
# Of a term's sum of squares. One row in a billion leaves more, and rounding far less.
LEAST_UNEXPLAINED = 1e-10


def without_aliases(terms: Terms, source: Source) -> Terms:
    """It takes a pass over the rows, if there are any such terms."""
    coding, n_features, starts = terms.coding, terms.columns.n_features, terms.starts
    assert coding is not None
    is_derived = np.repeat(np.arange(len(starts)) >= n_features, terms.widths)
    is_derived[terms.flags[coding.flags_gaps]] = True
    if not is_derived.any() or terms.n_columns > MOST_TERMS:
        return terms
    gram = source.blocks.map(_gram, shared=terms).reduce(add)
    order = np.append(terms.n_columns, np.argsort(is_derived, kind="stable"))  # the ones first
    is_kept = np.empty(len(gram), bool)
    is_kept[order] = _is_independent(gram[np.ix_(order, order)])
    indicated = {
        k: [value for term, value in enumerate(values, starts[k]) if is_kept[term]]
        for k, values in coding.indicated.items()
        if k >= n_features
    }
    flags_gaps = coding.flags_gaps & is_kept[terms.flags]
    coding = replace(
        coding,
        flags_gaps=flags_gaps,
        indicated=coding.indicated | indicated,
        closed=coding.closed + [k for k in indicated if indicated[k] != coding.indicated[k]],
        unflagged=np.flatnonzero(flags_gaps != coding.flags_gaps).tolist(),
    )
    fewer = Terms(terms.columns, coding)
    return fewer if fewer.n_columns else terms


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
