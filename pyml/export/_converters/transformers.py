"""Scalers, the table encoder, PCA and SVD."""

from typing import Any

from pyml.export._converters.terms import TermGraph
from pyml.export._graph.table import Table


def scaler(state: Any, table: Table) -> Table:
    scaled = (table.numbers() - state.mean) * (1 / state.scale)  # rounded as pyml's kernel does
    return Table.of(scaled, len(table), table.is_single)


def encoder(state: Any, table: Table) -> Table:
    return Table.of(TermGraph.of(table, state.terms).matrix(), state.terms.n_columns)


def pca(state: Any, table: Table) -> Table:
    scores = (table.numbers() - state.mean) @ state.scoring_axes.T
    return Table.of(scores, state.n_components, table.is_single)


def svd(state: Any, table: Table) -> Table:
    return Table.of(table.numbers() @ state.scoring_axes.T, state.n_components, table.is_single)
