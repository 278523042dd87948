"""The terms of a table: the numeric columns that stand for its categories, dates and gaps."""

from pyml._terms.choice import Request
from pyml._terms.coding import Coding
from pyml._terms.fitting import fit_on_later_batch, fit_on_terms
from pyml._terms.growth import Widening
from pyml._terms.profile import Profile
from pyml._terms.terms import Terms

__all__ = [
    "Coding",
    "Profile",
    "Request",
    "Terms",
    "Widening",
    "fit_on_later_batch",
    "fit_on_terms",
]
