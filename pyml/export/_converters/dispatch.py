"""Picks the converter of each model, and follows pipelines and ensembles into their parts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pyml._base import state_of
from pyml.cluster import GaussianMixtureModel, GMMClustering, KMeansPlusPlus
from pyml.decomposition import RerePCA, RereSVD
from pyml.ensemble import EnsembleClassifier, EnsembleRegressor
from pyml.export._converters import clusters, ensembles, linear, transformers, trees
from pyml.export._converters.answers import Answer, Numbers
from pyml.export._graph.table import Table
from pyml.export._graph.values import Value
from pyml.export._search import best_of
from pyml.linear import (
    RereGLM,
    RereLasso,
    RereLinearRegression,
    RereLinearSVM,
    RereLogisticRegression,
    RereRidge,
)
from pyml.outliers import MixtureOutlierDetector
from pyml.preprocessing import MeanRangeScaler, TableEncoder, ZScoreScaler
from pyml.tree import RereRandomForest, RereRandomForestRegressor, RereXGboost, RereXGboostRegressor

PASSTHROUGH = "passthrough"

# By exact class, since a subclass may predict in its own way.
TRANSFORMERS: dict[type, Callable[[Any, Table], Table]] = {
    MeanRangeScaler: transformers.scaler,
    ZScoreScaler: transformers.scaler,
    TableEncoder: transformers.encoder,
    RerePCA: transformers.pca,
    RereSVD: transformers.svd,
    KMeansPlusPlus: clusters.k_means_distances,
}
PREDICTORS: dict[type, Callable[..., Answer]] = {
    RereLinearRegression: linear.regression,
    RereLasso: linear.regression,
    RereRidge: linear.regression,
    RereGLM: linear.glm,
    RereLogisticRegression: linear.logistic,
    RereLinearSVM: linear.svm,
    RereRandomForest: trees.forest,
    RereRandomForestRegressor: trees.forest,
    RereXGboost: trees.booster,
    RereXGboostRegressor: trees.booster,
    KMeansPlusPlus: clusters.k_means,
    GaussianMixtureModel: clusters.mixture,
    GMMClustering: clusters.mixture,
    MixtureOutlierDetector: clusters.mixture_outliers,
}
BLENDS: dict[type, Callable[[Any, dict[int, Any]], Answer]] = {
    EnsembleClassifier: ensembles.blend_labels,
    EnsembleRegressor: ensembles.blend_numbers,
}


def steps_of(model: Any) -> list[Any]:
    """The models that act on X in turn, each fitted and of a class that can be exported."""
    model = best_of(model)
    if type(model) is Pipeline:
        steps = [step for _, part in model.steps for step in steps_of(part)]
        for earlier, later in pairwise(steps):
            _require_same_order(earlier, later)
        return steps
    if model is None or (isinstance(model, str) and model == PASSTHROUGH):
        return []
    if isinstance(model, type):
        raise ValueError(f"to_onnx needs a fitted model, not the class {model.__name__}.")
    if type(model) not in {ColumnTransformer, *TRANSFORMERS, *PREDICTORS, *BLENDS}:
        raise ValueError(
            f"{type(model).__name__} cannot be exported to ONNX. to_onnx takes pyml's own linear "
            "models, forests, boosters, ensembles, scalers, TableEncoder, PCA, SVD, k-means and "
            "mixtures, and a Pipeline or ColumnTransformer of them."
        )
    check_is_fitted(model)
    return [model]


def answer(steps: list[Any], table: Table, offsets: Value | None = None) -> Answer:
    """What the last step predicts, or else what it transforms the table into."""
    *earlier, last = steps
    table = _transformed(earlier, table)
    if type(last) not in PREDICTORS | BLENDS:
        table = _transformed([last], table)
        return Numbers(table.numbers(), len(table), False, table.is_single)
    _require_width(last, table)
    state: Any = state_of(last)
    if type(last) in PREDICTORS:
        convert = PREDICTORS[type(last)]
        return convert(state, table) if offsets is None else convert(state, table, offsets)
    answers = {}
    for position, (name, member) in enumerate(state.estimators.items()):
        if state.is_used[position]:
            with _naming(f"the member {name!r}"):
                answers[position] = answer(steps_of(member), table)
    return BLENDS[type(last)](state, answers)


def _transformed(steps: list[Any], table: Table) -> Table:
    for step in steps:
        _require_width(step, table)
        if type(step) is ColumnTransformer:
            table = Table.joined(_branches(step, table))
        elif type(step) in TRANSFORMERS:
            table = TRANSFORMERS[type(step)](state_of(step), table)
        else:
            raise ValueError(
                f"{type(step).__name__} has no transform, so it must be the last step."
            )
    return table


def _branches(model: Any, table: Table) -> Iterator[Table]:
    """What each part of a ColumnTransformer makes of its columns."""
    given = {name: part for name, part, _ in model.transformers} | {"remainder": model.remainder}
    for name, part, selection in model.transformers_:
        if model.output_indices_[name].stop == model.output_indices_[name].start:
            continue  # it is dropped, or has no columns
        with _naming(f"the transformer {name!r}"):
            steps = [] if isinstance(given[name], str) else steps_of(part)
            branch = _transformed(steps, table.select(_positions(model, selection)))
        if (weight := (model.transformer_weights or {}).get(name)) is not None:
            weight = np.float32(weight) if branch.is_single else weight
            branch = Table.of(branch.numbers() * weight, len(branch), branch.is_single)
        yield branch


def _positions(model: Any, selection: Any) -> list[int]:
    """Of columns that are picked by name, position, slice or mask."""
    places = {name: j for j, name in enumerate(getattr(model, "feature_names_in_", ()))}
    if isinstance(selection, slice):
        start, stop = selection.start, selection.stop
        stop = places[stop] + 1 if isinstance(stop, str) else stop  # names include the last
        selection = slice(places.get(start, start), stop, selection.step)
    else:
        keys = np.atleast_1d(selection).tolist()
        selection = [places[key] if isinstance(key, str) else key for key in keys]
    positions: list[int] = np.arange(model.n_features_in_)[selection].tolist()
    return positions


def _require_width(step: Any, table: Table) -> None:
    if step.n_features_in_ != len(table):
        raise ValueError(
            f"{type(step).__name__} was fitted to {step.n_features_in_} columns, but the step "
            f"before it gives {len(table)}."
        )


def _require_same_order(earlier: Any, later: Any) -> None:
    """Steps that were fitted apart may match columns by name, but the graph goes by position."""
    if hasattr(earlier, "get_feature_names_out") and hasattr(later, "feature_names_in_"):
        given, wanted = list(earlier.get_feature_names_out()), list(later.feature_names_in_)
        if given != wanted and set(given) == set(wanted):
            raise ValueError(
                f"{type(later).__name__} was fitted to the columns in another order than "
                f"{type(earlier).__name__} gives them; fit the pipeline as a whole."
            )


@contextmanager
def _naming(part: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {part}: {error}") from None
