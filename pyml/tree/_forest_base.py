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
from pyml._data import Columns, check_flag, check_integer, check_number, check_random_state
from pyml._progress import progress
from pyml._source import Source
from pyml.tree._bagging.bagging import ForestSettings, grow_forest
from pyml.tree._bagging.bootstrap import rounded_ratios
from pyml.tree._bagging.out_of_bag import OutOfBag, oob_score
from pyml.tree._estimator import TreeModel
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._model.trees import MAX_TREES
from pyml.tree._model.views import RFTree
from pyml.tree._rows import RowSubset
from pyml.tree._training import TrainingData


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
        return RFTree.all_of(self._ensemble_)

    def oob_permutation_importances(self, X: Data, y: Data, sample_weight: Data = None) -> Floats:
        """How far `oob_score_` falls when each column is shuffled. Pass what `fit` was given.

        Unlike `feature_importances_`, these do not favour columns with many values. The cost is
        one out-of-bag prediction per column.
        """
        ensemble, matrix = self._encode(X)
        if self._in_bag_ is None:
            raise ValueError("Out-of-bag importances need bootstrap=True and oob_score=True.")
        targets, weights, _ = self._read_targets(y, matrix.n_rows, sample_weight)
        has_all_rows = self._in_bag_.shape[1] == (len(targets) + 7) // 8  # the kernel trusts this
        if not has_all_rows or zlib.crc32(targets.tobytes()) != self._target_checksum_:
            raise ValueError(
                "Out-of-bag importances need the rows that fit was given, in their order."
            )
        rng = check_random_state(self.random_state)
        counted = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)

        def shuffle() -> Indices:
            order = np.arange(len(targets))
            order[counted] = rng.permutation(counted)
            return order

        with self._computing(ensemble.columns.names) as threads:
            return OutOfBag(ensemble.trees, self._in_bag_, len(targets)).importances(
                matrix, targets, weights, ensemble.columns.sources, shuffle, threads
            )

    @abstractmethod
    def _name_outputs(self, outputs: Floats) -> dict[str, Floats]:
        """The fitted attribute for out-of-bag outputs."""

    @abstractmethod
    def _split_rules(self) -> tuple[bool, bool]:
        """Whether the impurity is entropy, and whether votes are hard."""

    def _fit(self, source: Source, sample_size: int | None = None) -> None:
        source = source.tables()
        gathered, rng = source.gather(), check_random_state(self.random_state)
        targets, weights, fitted = self._read_targets(gathered.y, gathered.n_rows, gathered.weights)
        classes = fitted.get("classes_", np.empty(0))
        train = RowSubset.of(targets, rounded_ratios(weights, bool(self.bootstrap)))
        columns = source.learn_columns(self.categorical_features)
        settings = self._settings(columns, len(classes))
        with self._computing(columns.names) as threads:
            counted = train._replace(weights=None)  # with so many bins, no weight need place them
            data = TrainingData.of(source, gathered, counted, columns, sample_size)
            with progress(self.verbose, "trees", settings.n_trees) as report:
                (trees, decrease, in_bag), outputs = grow_forest(
                    source, data, train, settings, rng, threads, report
                )
        if outputs is not None:
            fitted |= self._name_outputs(outputs)
            fitted["oob_score_"] = oob_score(trees, outputs, targets, weights)
        ensemble = TreeEnsemble(columns, trees, classes)
        self._set_ensemble(
            ensemble,
            decrease,
            impurity_decrease_=ensemble.sum_by_column(decrease),
            _in_bag_=None if outputs is None else in_bag,
            _target_checksum_=zlib.crc32(targets.tobytes()),
            **fitted,
        )

    def _settings(self, columns: Columns, n_classes: int) -> ForestSettings:
        is_entropy, hard_votes = self._split_rules()
        bootstrap = check_flag("bootstrap", self.bootstrap)
        has_oob = bootstrap if self.oob_score is None else check_flag("oob_score", self.oob_score)
        if has_oob and not bootstrap:
            raise ValueError("oob_score=True needs bootstrap=True, or no row is out of bag.")
        return ForestSettings(
            check_integer("n_estimators", self.n_estimators, 1, MAX_TREES),
            n_classes,
            is_entropy,
            _features_to_try(self.max_features, columns.n_encoded),
            2**30 if self.max_depth is None else check_integer("max_depth", self.max_depth),
            check_integer("min_samples_leaf", self.min_samples_leaf),
            bootstrap,
            has_oob,
            hard_votes,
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
