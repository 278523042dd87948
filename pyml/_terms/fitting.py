"""Runs a fit on the terms of a table, at no cost where the table holds plain numbers."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pyml._data import Columns
from pyml._errors import GapError
from pyml._source import Block, Source
from pyml._terms.aliases import without_aliases
from pyml._terms.choice import Request, choose_terms
from pyml._terms.growth import grown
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
        with suppress(GapError):
            return fit(numeric, Terms(Columns(numeric.n_columns, numeric.names)))
    return fit(*_learn(source.tables(), request))


def fit_on_later_batch(
    batch: Block, fit: Callable[[Block, Terms], _Result], earlier: Terms, owner: str
) -> _Result:
    """Likewise for rows that follow others. The terms may have grown: see `Widening`."""
    if earlier.is_plain:
        with suppress(GapError):
            return fit(batch._replace(X=earlier.encode(batch.X, owner)), earlier)
    table = earlier.columns.match(batch.X, owner)
    terms = grown(earlier, batch._replace(X=table))
    return fit(batch._replace(X=terms.encode(table)), terms)


def _learn(source: Source, request: Request) -> tuple[Source, Terms]:
    columns = source.learn_columns(request.declared)
    terms = choose_terms(columns, Profile.of(source, columns), request)
    if request.needs_references and not request.is_first_batch:  # later rows may tell them apart
        terms = without_aliases(terms, source)
    return source.encoded(terms, Columns(terms.n_columns, terms.names)), terms
