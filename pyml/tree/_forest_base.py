"""What the forest classifier and regressor share: parameters, the fit, out-of-bag figures."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats, Indices
from pyml._data import Columns, check_flag, check_integer, check_number, check_random_state
from pyml._progress import progress
from pyml._source import Source
from pyml._state import Fitted, Snapshot
from pyml.tree._bagging.bagging import ForestSettings, grow_forest, out_of_bag_outputs
from pyml.tree._bagging.bootstrap import BOOTSTRAP_BITS, EXACT_BITS
from pyml.tree._bagging.calibration import OutOfBagSample
from pyml.tree._bagging.out_of_bag import OutOfBag
from pyml.tree._bagging.state import ForestState
from pyml.tree._estimator import TreeModel
from pyml.tree._model.derived import importances, sum_by_column
from pyml.tree._model.trees import MAX_NODES, MAX_TREES
from pyml.tree._model.views import RFTree
from pyml.tree._rows import RowSubset, rounded_ratios
from pyml.tree._training import TrainingData

NO_ROW_DATA = "it was fitted without an out-of-bag score, or saved without include_data=True"


class Targets(NamedTuple):
    """Numbers or class codes, and the rows' weights. A regressor has no classes."""

    values: Floats
    weights: Floats | None
    classes: NDArray[Any]
    class_weights: dict[Any, float]


@with_parameters
class Forest(TreeModel, ABC):
    """Bagged trees with random features. `RereRandomForest` documents the parameters."""

    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    max_features: str | float | None = "sqrt"
    min_samples_leaf: int = 1
    bootstrap: bool = True
    oob_score: bool | None = None
    categorical_features: Any = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    _state = Snapshot(ForestState)
    oob_score_ = Fitted[float](absent="it was fitted with bootstrap=False or oob_score=False")
    impurity_decrease_ = Fitted[Floats]()

    @property
    def trees_(self) -> list[RFTree]:
        """Readable views of the trees."""
        return RFTree.all_of(self._state)

    def oob_permutation_importances(self, X: Data, y: Data, sample_weight: Data = None) -> Floats:
        """How far the out-of-bag score falls when each column is shuffled.

        Pass what `fit` was given. A classifier is scored by its raw shares, without calibration.
        Unlike `feature_importances_`, these do not favour columns with many values. The cost is
        one out-of-bag prediction per column.
        """
        state = self._state
        matrix, in_bag = self._matrix(X, state), state.in_bag
        if in_bag is None:
            raise ValueError(f"This forest has no out-of-bag importances: {NO_ROW_DATA}.")
        targets, weights, *_ = self._read_targets(y, matrix.n_rows, sample_weight)
        if not state.was_fitted_to(targets):
            raise ValueError(
                "Out-of-bag importances need the rows that fit was given, in their order."
            )
        rng = check_random_state(self.random_state)
        counted = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)

        def shuffle() -> Indices:
            order = np.arange(len(targets))
            order[counted] = rng.permutation(counted)
            return order

        trees, sources = replace(state.trees, half_vote_weight=0.0), state.columns.sources
        with self._computing(state.columns.names) as threads:
            out_of_bag = OutOfBag(trees, in_bag, np.arange(len(targets)))
            return out_of_bag.importances(matrix, targets, weights, sources, shuffle, threads)

    @abstractmethod
    def _read_targets(self, y: Data, n_rows: int, sample_weight: Data) -> Targets:
        """Check y and the weights."""

    @abstractmethod
    def _class_rules(
        self, targets: Targets, n_trees: int, has_oob: bool
    ) -> tuple[bool, bool, bool | None]:
        """Whether the impurity is entropy, votes are hard, and their shares are calibrated."""

    def _fit(self, source: Source, sample_size: int | None = None) -> None:
        source = source.tables()
        gathered, rng = source.gather(), check_random_state(self.random_state)
        read = self._read_targets(gathered.y, gathered.n_rows, gathered.weights)
        targets, weights, classes, class_weights = read
        columns = source.learn_columns(self.categorical_features)
        settings = self._settings(columns, read)
        bits = BOOTSTRAP_BITS if settings.bootstrap else EXACT_BITS
        train = RowSubset.of(targets, rounded_ratios(weights, bits))
        with self._computing(columns.names) as threads:
            counted = train._replace(weights=None)  # with so many bins, no weight need place them
            data = TrainingData.of(source, gathered, counted, columns, sample_size)
            with progress(self.verbose, "trees", settings.n_trees) as report:
                forest = grow_forest(source, data, train, settings, rng, threads, report)
            state = ForestState(
                columns,
                forest.trees,
                classes,
                feature_importances=importances(forest.impurity_decrease, columns),
                impurity_decrease=sum_by_column(forest.impurity_decrease, columns),
                class_weights=class_weights,
            )
            if settings.has_oob:
                if held := OutOfBagSample.of(data, train, forest.in_bag, len(classes) > 0):
                    state = state.with_calibration(held, settings.is_calibrated, threads)
                means = out_of_bag_outputs(data, forest._replace(trees=state.trees), threads)
                state = state.with_out_of_bag(means, forest.in_bag, targets, weights)
        self._state = state

    def _settings(self, columns: Columns, targets: Targets) -> ForestSettings:
        bootstrap = check_flag("bootstrap", self.bootstrap)
        has_oob = bootstrap if self.oob_score is None else check_flag("oob_score", self.oob_score)
        if has_oob and not bootstrap:
            raise ValueError("oob_score=True needs bootstrap=True, or no row is out of bag.")
        n_trees = check_integer("n_estimators", self.n_estimators, 1, MAX_TREES)
        is_entropy, hard_votes, is_calibrated = self._class_rules(targets, n_trees, has_oob)
        return ForestSettings(
            n_trees,
            len(targets.classes),
            is_entropy,
            _features_to_try(self.max_features, columns.n_encoded),
            MAX_NODES if self.max_depth is None else check_integer("max_depth", self.max_depth),
            check_integer("min_samples_leaf", self.min_samples_leaf),
            bootstrap,
            has_oob,
            hard_votes,
            is_calibrated,
        )


def _features_to_try(value: Any, n_columns: int) -> int:
    if value is None:
        return n_columns
    if isinstance(value, float | np.floating):
        return max(1, int(check_number("max_features", value, 0, 1, above=True) * n_columns))
    if value in ("sqrt", -1, "log2"):
        return max(1, n_columns.bit_length() - 1 if value == "log2" else math.isqrt(n_columns))
    return check_integer(
        "max_features (unless 'sqrt', 'log2', a share or None)", value, 1, n_columns
    )
