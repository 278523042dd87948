"""Adds terms for the levels and gaps that a later batch of rows is the first to hold.

Such a term is zero in all earlier rows, so what a model knows of them can be widened exactly.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._data import GAP
from pyml._data.kinds import Number
from pyml._linalg import CodedMatrix
from pyml._linalg.coded_matrix import code_type
from pyml._source import Block
from pyml._terms.coding import Coding
from pyml._terms.profile import Profile
from pyml._terms.terms import Terms


def grown(terms: Terms, block: Block) -> Terms:
    """The terms for the earlier rows and this block, whose X is a matched table."""
    columns, coding = terms.columns, terms.coding
    closed = [] if coding is None else coding.closed
    open_categories = [j for j in columns.n_levels if j not in closed]
    columns = replace(columns, others=Number()).with_levels(block.X, open_categories, block.weights)
    profile = Profile.of_block(block, columns)
    assert profile is not None
    coding = coding or Coding.of_numbers(profile.mean)
    indicated = dict(coding.indicated)
    for k in indicated.keys() - set(closed):
        known = {*coding.known_values(k), *coding.omitted.get(k, ())}
        indicated[k] = indicated[k] + [value for value in profile.seen(k) if value not in known]
    flags_gaps = coding.flags_gaps | profile.has_gaps
    flags_gaps[[k for k, values in coding.omitted.items() if GAP in values]] = False
    return Terms(columns, replace(coding, flags_gaps=flags_gaps, indicated=indicated))


@dataclass(frozen=True)
class Widening:
    """Carries values over from earlier terms to the later ones that grew from them."""

    earlier: Terms
    later: Terms

    @cached_property
    def places(self) -> Indices:
        """Where each earlier term is among the later ones."""
        earlier, later = self.earlier, self.later
        places = np.arange(earlier.n_columns)
        places += np.repeat(later.starts - earlier.starts, earlier.widths)
        if earlier.coding is not None:
            flagged = earlier.coding.flags_gaps
            places[earlier.flags[flagged]] = later.flags[flagged]
        return places

    def padded(self, values: Floats) -> Floats:
        """With zeros for the new terms along the last axis. Entries after the terms stay last."""
        n_after, width = values.shape[-1] - len(self.places), self.later.n_columns
        padded = np.zeros((*values.shape[:-1], width + n_after))
        padded[..., np.append(self.places, width + np.arange(n_after))] = values
        return padded

    def repeated(self, values: Floats) -> Floats:
        """Each new term gets the value of the term before it."""
        before = self.places.searchsorted(np.arange(self.later.n_columns), "right") - 1
        return values[np.maximum(before, 0)]

    def rows(self, X: Matrix) -> Matrix:
        """Encoded rows."""
        places, width, coded = self.places, self.later.n_columns, self.later.coded
        if sparse.issparse(X):
            return sparse.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], width))
        codes = np.full((X.shape[0], len(coded)), width, code_type(width))
        if not isinstance(X, CodedMatrix):
            return CodedMatrix(X, places, codes, width)
        codes[:, [coded[k] for k in self.earlier.coded]] = np.append(places, width)[X.codes]
        return CodedMatrix(X.numbers, places[X.positions], codes, width)
