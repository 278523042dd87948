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
from pyml._validation import check_flag, check_integer, check_number, check_random_state
from pyml._validation.tables import read_table
from pyml.tree._bagging import ForestSettings, grow_forest
from pyml.tree._model import Part, TreeModel
from pyml.tree._out_of_bag import OutOfBag
from pyml.tree._views import RFTree


@with_parameters
class Forest(TreeModel, ABC):
    """Bagged trees with random features. `RereRandomForest` documents the parameters."""

    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    max_features: str | float | None = "sqrt"
    min_samples_leaf: int = 1
    bootstrap: bool = True
    oob_score: bool = True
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
        if zlib.crc32(targets.tobytes()) != self._target_checksum_:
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
            return OutOfBag(trees, self._in_bag_, targets, weights).importances(
                table, used, shuffle, threads
            )

    @abstractmethod
    def _read_targets(
        self, y: Data, n_rows: int, sample_weight: Data
    ) -> tuple[Floats, Floats | None, dict[str, Any]]:
        """Targets or class codes, the weights of the rows, and any fitted attributes they give."""

    @abstractmethod
    def _name_outputs(self, outputs: Floats) -> dict[str, Floats]:
        """The fitted attribute for out-of-bag outputs."""

    def _grow(
        self, X: Data, y: Data, sample_weight: Data, is_entropy: bool, hard_votes: bool
    ) -> None:
        raw, rng = read_table(X), check_random_state(self.random_state)
        targets, weights, fitted = self._read_targets(y, raw.shape[0], sample_weight)
        settings = ForestSettings(
            check_integer("n_estimators", self.n_estimators),
            len(fitted.get("classes_", ())),
            is_entropy,
            _features_to_try(self.max_features, raw.shape[1]),
            2**30 if self.max_depth is None else check_integer("max_depth", self.max_depth),
            check_integer("min_samples_leaf", self.min_samples_leaf),
            check_flag("bootstrap", self.bootstrap),
            hard_votes,
            bool(self.verbose),
        )
        has_oob = check_flag("oob_score", self.oob_score) and settings.bootstrap
        data = self._training_table(raw, weights)
        with self._computing(data.names) as threads:
            trees, decrease, in_bag = grow_forest(
                Part.of(data.table, targets, weights), data.n_levels, settings, rng, threads
            )
            if has_oob:
                out_of_bag = OutOfBag(trees, in_bag, targets, weights)
                outputs = out_of_bag.predict(data.table, threads)
                fitted |= self._name_outputs(outputs) | {"oob_score_": out_of_bag.score(outputs)}
        self._set_trees(
            data,
            trees,
            decrease,
            impurity_decrease_=decrease,
            _in_bag_=in_bag if has_oob else None,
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
