"""What the forest classifier and regressor share: parameters, the fit, out-of-bag figures."""

import math
import zlib
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats, Indices
from pyml._data import check_flag, check_integer, check_number, check_random_state
from pyml._data.tables import read_table
from pyml._progress import progress
from pyml.tree._bagging.bagging import (
    MAX_BINS,
    Bagged,
    ForestSettings,
    draw_seeds,
    grow_trees,
    join_forest,
)
from pyml.tree._bagging.bootstrap import rounded_ratios
from pyml.tree._bagging.out_of_bag import OutOfBag, oob_score
from pyml.tree._bagging.rank_matrix import RankMatrix
from pyml.tree._binning.bins import Bins
from pyml.tree._estimator import TrainingTable, TreeModel
from pyml.tree._model.trees import MAX_TREES
from pyml.tree._model.views import RFTree
from pyml.tree._rows import RowSubset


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

    oob_score_: float = field(init=False)
    impurity_decrease_: Floats = field(init=False)
    _in_bag_: NDArray[np.uint8] | None = field(init=False)
    _target_checksum_: int = field(init=False)

    @property
    def trees_(self) -> list[RFTree]:
        """Readable views of the trees."""
        self._require_fitted()
        trees, names, classes = (
            self._compiled_.trees,
            self._column_labels(),
            getattr(self, "classes_", None),
        )
        return [
            RFTree(trees, i, names, self.categories_, classes) for i in range(len(trees.outputs))
        ]

    def oob_permutation_importances(self, X: Data, y: Data, sample_weight: Data = None) -> Floats:
        """How far `oob_score_` falls when each column is shuffled. Pass what `fit` was given.

        Unlike `feature_importances_`, these do not favour columns with many values. The cost is
        one out-of-bag prediction per column.
        """
        table = self._new_table(X)
        if self._in_bag_ is None:
            raise ValueError("Out-of-bag importances need bootstrap=True and oob_score=True.")
        targets, weights, _ = self._read_targets(y, table.n_rows, sample_weight)
        has_all_rows = self._in_bag_.shape[1] == (len(targets) + 7) // 8  # the kernel trusts this
        if not has_all_rows or zlib.crc32(targets.tobytes()) != self._target_checksum_:
            raise ValueError(
                "Out-of-bag importances need the rows that fit was given, in their order."
            )
        rng, trees = check_random_state(self.random_state), self._compiled_.trees
        counted = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)

        def shuffle() -> Indices:
            order = np.arange(len(targets))
            order[counted] = rng.permutation(counted)
            return order

        used = np.flatnonzero(np.bincount((trees.nodes["rule"] >> 2) + 1)[1:]).tolist()
        with self._computing(self._fitted_names()) as threads:
            return OutOfBag(trees, self._in_bag_, len(targets)).importances(
                table, targets, weights, used, shuffle, threads
            )

    @abstractmethod
    def _name_outputs(self, outputs: Floats) -> dict[str, Floats]:
        """The fitted attribute for out-of-bag outputs."""

    @abstractmethod
    def _split_rules(self) -> tuple[bool, bool]:
        """Whether the impurity is entropy, and whether votes are hard."""

    def _grow(self, X: Data, y: Data, sample_weight: Data) -> None:
        raw, rng = read_table(X), check_random_state(self.random_state)
        targets, weights, fitted = self._read_targets(y, raw.shape[0], sample_weight)
        settings = self._settings(raw.shape[1], fitted)
        ratios = rounded_ratios(weights, settings.bootstrap)
        data, part = self._training_table(raw, ratios), RowSubset.of(targets, ratios)
        with self._computing(data.names) as threads:
            bins = Bins.learn(
                data.table, part.rows, None, data.n_levels, MAX_BINS, MAX_BINS, threads
            )
            table, seeds = (
                RankMatrix(bins, data.table, part.rows, threads),
                draw_seeds(settings, rng),
            )
            with progress(self.verbose, "trees", settings.n_trees) as report:
                grown = grow_trees(table, part, raw.shape[1], settings, seeds, threads, report)
            forest = join_forest(grown, threads)
            del table, grown
            outputs = None
            if settings.has_oob:
                outputs = OutOfBag(forest.trees, forest.in_bag, len(targets)).predict(
                    data.table, threads
                )
        self._set_forest(data, forest, targets, weights, outputs, fitted)

    def _settings(self, n_columns: int, fitted: dict[str, Any]) -> ForestSettings:
        is_entropy, hard_votes = self._split_rules()
        bootstrap = check_flag("bootstrap", self.bootstrap)
        has_oob = bootstrap if self.oob_score is None else check_flag("oob_score", self.oob_score)
        if has_oob and not bootstrap:
            raise ValueError("oob_score=True needs bootstrap=True, or no row is out of bag.")
        return ForestSettings(
            check_integer("n_estimators", self.n_estimators, 1, MAX_TREES),
            len(fitted.get("classes_", ())),
            is_entropy,
            _features_to_try(self.max_features, n_columns),
            2**30 if self.max_depth is None else check_integer("max_depth", self.max_depth),
            check_integer("min_samples_leaf", self.min_samples_leaf),
            bootstrap,
            has_oob,
            hard_votes,
        )

    def _set_forest(
        self,
        data: TrainingTable,
        forest: Bagged,
        targets: Floats,
        weights: Floats | None,
        oob_outputs: Floats | None,
        fitted: dict[str, Any],
    ) -> None:
        if oob_outputs is not None:
            score = oob_score(forest.trees, oob_outputs, targets, weights)
            fitted = fitted | self._name_outputs(oob_outputs) | {"oob_score_": score}
        self._set_trees(
            data,
            forest.trees,
            forest.impurity_decrease,
            impurity_decrease_=forest.impurity_decrease,
            _in_bag_=None if oob_outputs is None else forest.in_bag,
            _target_checksum_=zlib.crc32(targets.tobytes()),
            **fitted,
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
