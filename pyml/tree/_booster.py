"""What the boosted classifier and regressor share: parameters, validation rows, and the fit."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._base import with_parameters
from pyml._core.arrays import Data, Floats
from pyml._data import check_integer, check_number, check_random_state, check_weights
from pyml._data.tables import read_table
from pyml._progress import progress
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.assemble import assemble
from pyml.tree._boost.gradients import Kind
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.losses import Loss, RowLosses, Weighing, XGBoostLossFunction, custom_loss
from pyml.tree._boost.pooling import alone
from pyml.tree._boost.rounds import Boosted, BoostSettings, boost
from pyml.tree._estimator import Part, TrainingTable, TreeModel
from pyml.tree._model.trees import MAX_TREES
from pyml.tree._model.views import XGTree

MAX_BINS, MAX_DEPTH = 255, 64


class BoostPlan(NamedTuple):
    """All of a fit but X. `parts` are the training rows, then any validation rows."""

    parts: list[Part]
    weighings: list[Weighing]
    loss: Loss
    settings: BoostSettings
    max_bins: int
    rng: np.random.Generator


@with_parameters
class Booster(TreeModel, ABC):
    """Second-order gradient boosting on histograms. `RereXGboost` documents the parameters."""

    n_estimators: int = 100
    _: KW_ONLY
    learning_rate: float = 0.1
    max_depth: int = 6
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0
    gamma: float = 0.0
    min_child_weight: float = 1e-3
    max_bins: int = MAX_BINS
    subsample: float | str = "auto"
    colsample_bytree: float = 1.0
    loss: str | XGBoostLossFunction = "auto"
    early_stopping_rounds: int | None = None
    validation_fraction: float = 0.1
    monotone_constraints: Any = None
    categorical_features: Any = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    n_estimators_: int = field(init=False)
    train_loss_history_: Floats = field(init=False)
    validation_loss_history_: Floats = field(init=False)
    initial_predictions_: Floats = field(init=False)

    @property
    def trees_(self) -> list[XGTree]:
        """Round by round, and within a round class by class."""
        self._require_fitted()
        trees, names = self._compiled_.trees, self._column_labels()
        return [XGTree(trees, i, names, self.categories_) for i in range(len(trees.outputs))]

    @abstractmethod
    def _built_in_loss(self, name: Any, train: Part) -> Loss:
        """The loss of that name, or for "auto" the default one."""

    @abstractmethod
    def _read_eval_targets(self, y: Data, n_rows: int, fitted: dict[str, Any]) -> Floats:
        """The targets of `eval_set`, given what `_read_targets` found."""

    def _boost(self, X: Data, y: Data, sample_weight: Data, eval_set: Data) -> None:
        raw = read_table(X)
        targets, weights, fitted = self._read_targets(y, raw.shape[0], sample_weight)
        data = self._training_table(raw, weights)
        tables, validation = [data.table, data.table], None
        if eval_set is not None:
            eval_X, eval_y, eval_weights = unpack_eval_set(eval_set)
            tables[1] = self._like_training(eval_X, data)
            validation = self._validation_part(eval_y, tables[1].n_rows, eval_weights, fitted)
        plan = self._plan(data, Part.of(targets, weights), validation, fitted)
        parts, settings, train = plan.parts, plan.settings, plan.parts[0]
        with (
            self._computing(data.names) as threads,
            progress(settings.verbose, "boosting", settings.n_rounds) as report,
        ):
            bins = Bins.learn(
                data.table,
                train.rows,
                train.weights,
                data.n_levels,
                plan.max_bins,
                65535,
                threads,
            )
            table = BinnedTable(
                bins, [(tables[i], part.rows) for i, part in enumerate(parts)], threads
            )
            losses = [
                RowLosses(plan.loss, part.targets, part.weights, weighing, threads)
                for part, weighing in zip(parts, plan.weighings, strict=True)
            ]
            boosted = alone(boost(table, losses, settings, plan.rng, threads, report))
        self._set_boosted(data, bins, plan.loss, boosted, fitted)

    def _validation_part(
        self, y: Data, n_rows: int, sample_weight: Data, fitted: dict[str, Any]
    ) -> Part:
        targets = self._read_eval_targets(y, n_rows, fitted)
        return Part.of(targets, check_weights(sample_weight, n_rows))

    def _plan(
        self, data: TrainingTable, whole: Part, validation: Part | None, fitted: dict[str, Any]
    ) -> BoostPlan:
        rng, settings = check_random_state(self.random_state), self._settings(data)
        max_bins = check_integer("max_bins", self.max_bins, 2, MAX_BINS)
        if validation is not None:
            parts = [whole, validation]
        elif settings.patience:
            parts = self._hold_out(whole, "classes_" in fitted, rng)
        else:
            parts = [whole]
        loss = self._loss_for(parts[0], settings)
        weighings = [Weighing.of(len(part.targets), part.weights) for part in parts]
        _warn_of_light_weights(weighings[0], settings)
        return BoostPlan(parts, weighings, loss, settings, max_bins, rng)

    def _set_boosted(
        self, data: TrainingTable, bins: Bins, loss: Loss, boosted: Boosted, fitted: dict[str, Any]
    ) -> None:
        base = loss.base * loss.unit + loss.origin
        trees, gains = assemble(
            boosted.trees, boosted.kept[0], bins, data.table.n_columns, base, loss.unit
        )
        self._set_trees(
            data,
            trees,
            gains,
            n_estimators_=boosted.kept[0],
            train_loss_history_=np.array(boosted.train_losses),
            validation_loss_history_=np.array(boosted.validation_losses),
            initial_predictions_=base,
            _is_log_scale_=loss.kind == Kind.POISSON,
            **fitted,
        )

    def _settings(self, data: TrainingTable) -> BoostSettings:
        patience = self.early_stopping_rounds
        return BoostSettings(
            check_integer("n_estimators", self.n_estimators, 1, MAX_TREES),
            check_number("learning_rate", self.learning_rate, above=True),
            check_integer("max_depth", self.max_depth, 1, MAX_DEPTH),
            check_number("reg_lambda", self.reg_lambda),
            check_number("reg_alpha", self.reg_alpha),
            check_number("gamma", self.gamma),
            check_number("min_child_weight", self.min_child_weight),
            None
            if self.subsample == "auto"
            else check_number("subsample", self.subsample, 0, 1, above=True),
            check_number("colsample_bytree", self.colsample_bytree, 0, 1, above=True),
            None if patience is None else check_integer("early_stopping_rounds", patience),
            _directions(self.monotone_constraints, data),
            bool(self.verbose),
        )

    def _loss_for(self, train: Part, settings: BoostSettings) -> Loss:
        if isinstance(self.loss, XGBoostLossFunction):
            loss = custom_loss(
                self.loss, self._built_in_loss("auto", train), train.targets, train.weights
            )
        else:
            loss = self._built_in_loss(self.loss, train)
        if settings.directions.any() and (loss.kind == Kind.QUANTILE or len(loss.base) > 1):
            raise ValueError(
                "monotone_constraints cannot hold with the quantile loss or over two classes."
            )
        return loss

    def _hold_out(self, whole: Part, stratified: bool, rng: np.random.Generator) -> list[Part]:
        """Each class keeps its first row for training."""
        share = check_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        order = rng.permutation(len(whole.targets))
        strata = (
            whole.targets[order].astype(np.int16) if stratified else np.zeros(len(order), np.int16)
        )
        by_stratum = np.argsort(strata, kind="stable")
        spare = order[by_stratum][1:][np.diff(strata[by_stratum]) == 0]
        if not len(spare):
            raise ValueError(
                f"{len(order)} sample rows are too few to hold any out for early stopping."
            )
        n_held = min(max(1, round(share * len(order))), len(spare))
        held = np.zeros(len(order), bool)
        held[spare[(2 * np.arange(n_held) + 1) * len(spare) // (2 * n_held)]] = True
        return [whole.take(np.flatnonzero(~held)), whole.take(np.flatnonzero(held))]


def unpack_eval_set(eval_set: Data) -> tuple[Data, Data, Data]:
    """X, y and the weights, which may be None."""
    if isinstance(eval_set, list) and len(eval_set) == 1:
        eval_set = eval_set[0]
    if not isinstance(eval_set, tuple) or len(eval_set) not in (2, 3):
        raise ValueError("eval_set must be one tuple: (X, y) or (X, y, sample_weight).")
    return eval_set[0], eval_set[1], eval_set[2] if len(eval_set) == 3 else None


def _directions(constraints: Any, data: TrainingTable) -> NDArray[np.int8]:
    directions = np.zeros(data.table.n_columns, np.int8)
    if constraints is None:
        return directions
    if not isinstance(constraints, Mapping):
        if np.shape(constraints) != directions.shape:
            raise ValueError(
                f"monotone_constraints must be a dict, or have {len(directions)} entries."
            )
        constraints = dict(enumerate(constraints))
    for key, direction in constraints.items():
        column = data.names.index(key) if data.names and key in data.names else key
        if column not in range(len(directions)) or direction not in (-1, 0, 1):
            raise ValueError(f"monotone_constraints takes -1, 0 or 1, not {key!r}: {direction!r}.")
        if direction and column in data.categories:
            raise ValueError(f"monotone_constraints names {key!r}, whose levels have no order.")
        directions[column] = direction
    return directions


def _warn_of_light_weights(rows: Weighing, settings: BoostSettings) -> None:
    floor = max(settings.ridge, settings.min_child_weight)
    if rows.total < min(10 * floor, rows.n_rows / 2):
        warnings.warn(
            f"The weights sum to {rows.total:.3g}, and count as that many rows, so "
            f"reg_lambda={settings.ridge:g} and min_child_weight={settings.min_child_weight:g} "
            "will keep the trees from learning much. Scale the weights to a mean of 1.",
            stacklevel=5,
        )
