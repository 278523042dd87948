"""All that a tree model needs in order to predict, as one object that never changes."""

from dataclasses import KW_ONLY, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._data import Categories, Columns
from pyml._linalg import RowStep, StoreScores
from pyml._state import Sizes, State, record
from pyml._uncertainty import Intervals, LabelSets
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._features import DerivedFeatures
from pyml.tree._model.byte_plan import fit_in_bytes, make_router
from pyml.tree._model.check_nodes import are_sound
from pyml.tree._model.derived import feature_sources
from pyml.tree._model.nodes import Nodes
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.router import Router
from pyml.tree._model.shap import Explainer
from pyml.tree._model.trees import COLUMN_SHIFT, Trees, categorical_splits

# Routing a block, however few its rows, costs about five walks. Planning crowns costs a thousand.
FEWEST_ROUTED_ROWS, FEWEST_CROWNED_ROWS = 6, 512


@record("trees.ensemble")
class TreeEnsemble(State):
    """The trees split on features: the encoded columns, followed by any derived ones.

    `classes` is empty for a regressor. The methods take a matrix of the encoded columns.
    """

    trees: Trees
    classes: Annotated[NDArray[Any], "labels[*]"] = field(default_factory=lambda: np.empty(0))
    derived: DerivedFeatures | None = None
    _: KW_ONLY
    feature_importances: Annotated[Floats, "float[d]"]
    intervals: Intervals | None = None
    label_sets: LabelSets | None = None

    def sweep(
        self,
        matrix: FeatureMatrix,
        step: RowStep,
        threads: int,
        winner_only: bool = False,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> None:
        """Hand each block of scores to `step`, as `Predictor.sweep` does."""
        if self.derived is not None:
            if (linear := self.derived.offsets(matrix, threads)) is not None:
                offsets = np.ascontiguousarray(linear if offsets is None else linear + offsets)
            matrix = self.derived.extend(matrix, threads)
        predictor = self._router if matrix.n_rows >= self._fewest_routed_rows else self._walker
        predictor.sweep(matrix, step, threads, winner_only, n_trees, offsets)

    def scores(
        self,
        matrix: FeatureMatrix,
        threads: int,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> Floats:
        """Raw outputs of shape (n_rows, n_outputs), from the first `n_trees`, plus any offsets."""
        scores = np.empty((matrix.n_rows, len(self.trees.base)))
        self.sweep(matrix, StoreScores(scores), threads, False, n_trees, offsets)
        return scores

    def explain(self, matrix: FeatureMatrix, threads: int) -> Floats:
        """Shape (n_rows, n_outputs, n_columns + 1), with the expected score last."""
        features = matrix if self.derived is None else self.derived.extend(matrix, threads)
        values, n_columns = self._explainer.explain(features, threads), self.columns.n_features
        for player, sources in enumerate(self._players[n_columns:], n_columns):
            values[..., sources] += values[..., [player]] / len(sources)
        if len(self._players) > n_columns:
            values = np.delete(values, np.s_[n_columns:-1], axis=-1)
        if self.derived is not None and self.derived.linear is not None:
            terms = self.derived.linear.terms(matrix, threads)
            values[..., :-1] += self.columns.sum_by_source(terms)
        return values

    def is_sound(self, sizes: Sizes) -> bool:
        columns, derived = self.columns, self.derived
        if derived is not None and not derived.agrees_with(columns):
            return False
        if self.intervals is not None and not self.intervals.agrees_with(columns):
            return False
        if self.trees.n_columns != columns.n_encoded + (len(derived.sources) if derived else 0):
            return False
        n_levels = np.full(self.trees.n_columns, -1, np.intp)
        for column, count in unordered_levels(columns).items():
            n_levels[column] = count
        return are_sound(self.trees, n_levels)

    def without_data(self) -> Self:
        """Forget the levels that no split uses. They are then unseen, which changes no score."""
        trees, derived, is_used = self.trees, self.derived, self.trees.used_columns()
        splits = categorical_splits(trees.nodes)
        counts, levels = trees.named_levels(splits)
        level_columns = np.repeat(trees.nodes["rule"][splits] >> COLUMN_SHIFT, counts)
        is_kept = {j: np.full(count, is_used[j]) for j, count in self.columns.n_levels.items()}
        for column in unordered_levels(self.columns):
            is_named = np.zeros_like(is_kept[column])
            is_named[levels[level_columns == column]] = True
            # Where all levels but one are named, the splits single out the last one as well.
            is_kept[column] &= is_named | (np.count_nonzero(~is_named) == 1)
        if derived is not None:
            derived = derived.keep_used(is_used[self.columns.n_encoded :])
            for column, mask in is_kept.items():
                mask |= derived.needed_levels(column, len(mask))
        if self.intervals is not None:
            for column, mask in is_kept.items():
                mask |= self.intervals.needed_levels(column, len(mask))
        columns = self.columns.keep_levels(is_kept)
        return replace(super().without_data(), columns=columns, derived=derived)

    @cached_property
    def categories(self) -> Categories:
        """In a model from a file, the levels that no split uses are left out."""
        return {
            column: [level for level in levels if level is not None]
            for column, levels in self.columns.categories.items()
        }

    @cached_property
    def first_sources(self) -> Indices:
        """The first of the user's columns that each feature comes from."""
        return np.array([sources[0] for sources in feature_sources(self.columns, self.derived)])

    @cached_property
    def labels(self) -> list[str]:
        """The name of each feature."""
        labels = self.columns.encoded_labels
        return labels if self.derived is None else labels + self.derived.labels(labels)

    @cached_property
    def _players(self) -> list[tuple[int, ...]]:
        """What Shapley values are taken of: each column, then each group that a feature joins."""
        return list(dict.fromkeys(feature_sources(self.columns, self.derived)))

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes(self.trees)

    @cached_property
    def _fewest_routed_rows(self) -> int:
        return FEWEST_ROUTED_ROWS if fit_in_bytes(self.trees) else FEWEST_CROWNED_ROWS

    @cached_property
    def _walker(self) -> Predictor:
        return self._predictor_with(None)

    @cached_property
    def _router(self) -> Predictor:
        return self._predictor_with(
            make_router(self.trees, self._nodes, not fit_in_bytes(self.trees))
        )

    def _predictor_with(self, router: Router | None) -> Predictor:
        return Predictor(self._nodes, router)

    @cached_property
    def _explainer(self) -> Explainer:
        number = {sources: player for player, sources in enumerate(self._players)}
        players = [number[sources] for sources in feature_sources(self.columns, self.derived)]
        return Explainer(self.trees, np.array(players))


def unordered_levels(columns: Columns) -> dict[int, int]:
    """The levels of each column that is split by sets. An ordered one is split like a number."""
    ordered = columns.ordered
    return {column: count for column, count in columns.n_levels.items() if column not in ordered}
