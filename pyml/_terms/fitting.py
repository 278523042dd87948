"""Runs a fit on the terms of a table, at no cost where the table holds plain numbers."""

from collections.abc import Callable
from typing import TypeVar

from pyml._data import Columns, declared_positions
from pyml._errors import GapError
from pyml._source import Source
from pyml._terms.aliases import without_aliases
from pyml._terms.choice import Request, choose_terms
from pyml._terms.profile import Profile
from pyml._terms.terms import Terms

_Result = TypeVar("_Result")


def fit_on_terms(
    source: Source, fit: Callable[[Source, Terms], _Result], request: Request
) -> _Result:
    """Call `fit` with the source of the terms, and their description.

    Looking for gaps would take a pass, which is as long as some fits. So numbers are taken as they
    are, and if the fit meets a gap it is called again.
    """
    if request.declared is None and (numeric := source.plain_numbers()) is not None:
        try:
            return fit(numeric, Terms(Columns(numeric.n_columns, numeric.names)))
        except GapError:
            pass
    return fit(*_learn(source.tables(), request))


def _learn(source: Source, request: Request) -> tuple[Source, Terms]:
    columns = source.learn_columns(request.declared)
    declared = declared_positions(request.declared, columns.n_features, columns.names)
    terms = choose_terms(columns, Profile.of(source, columns), request, declared)
    if request.needs_references:
        terms = without_aliases(terms, source)
    return source.encoded(terms, Columns(terms.n_columns, terms.names)), terms
