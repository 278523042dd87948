"""Linear regression, GLMs, logistic regression and the SVM."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyml.export._converters.answers import Labels, Numbers
from pyml.export._converters.terms import TermGraph
from pyml.export._graph.links import INVERSE_LINKS
from pyml.export._graph.protobuf import Port
from pyml.export._graph.table import Table
from pyml.export._graph.values import Value


def regression(state: Any, table: Table) -> Numbers:
    return Numbers(_scores(state, table), len(state.intercepts), state.coef.ndim == 1)


def glm(state: Any, table: Table, offsets: Value | None = None) -> Numbers:
    scores = _scores(state, table)
    means = INVERSE_LINKS[state.link](scores if offsets is None else scores + offsets)
    return Numbers(means, 1, is_flat=True)


def logistic(state: Any, table: Table) -> Labels:
    return Labels.of_scores(state.classes, _scores(state, table))


def svm(state: Any, table: Table) -> Labels:
    scores, n_classes = _scores(state, table), len(state.classes)
    shown, shape = (scores.columns(0), ()) if n_classes == 2 else (scores, (n_classes,))
    port = Port(shown, np.float64, shape, "as decision_function gives")
    labels = Labels.of_scores(state.classes, scores)
    return replace(labels, probabilities=None, scores={"scores": port})


def _scores(state: Any, table: Table) -> Value:
    return TermGraph.of(table, state.terms).scores(state.coef_matrix.T, state.intercepts)
