"""What the boosted classifier and regressor share: one fit, for rows in memory or in blocks."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._data import Columns, check_flag, check_integer, relative_weights
from pyml._loss import BoostingAdapter, Loss, XGBoostLossFunction
from pyml._loss.offsets import check_offsets
from pyml._loss.quantile import uncross
from pyml._progress import progress
from pyml._source import Gathered, Source
from pyml._state import Fitted, Snapshot
from pyml.tree._boost import shards
from pyml.tree._boost.metrics import check_metric
from pyml.tree._boost.objective import Objective
from pyml.tree._boost.parameters import (
    MAX_BINS,
    BoostParameters,
    check_settings,
    monotone_directions,
)
from pyml.tree._boost.rounds import Watch
from pyml.tree._boost.splitter import Splitter
from pyml.tree._boost.state import BoosterState
from pyml.tree._boost.task import Part, Plan
from pyml.tree._boost.tuning import choose
from pyml.tree._estimator import TreeModel
from pyml.tree._model.views import XGTree
from pyml.tree._rows import RowSubset, rounded_ratios
from pyml.tree._training import TrainingData

WEIGHT_BITS = 24  # as many as the float32 derivatives that they multiply


class Booster(TreeModel, BoostParameters, ABC):
    """Second-order gradient boosting on histograms."""

    _state = Snapshot(BoosterState)
    n_estimators_ = Fitted[int]()
    learning_rate_ = Fitted[float]()
    max_depth_ = Fitted[int]()
    max_leaves_ = Fitted[int | None]()
    min_samples_leaf_ = Fitted[int]()
    reg_lambda_ = Fitted[float]()
    subsample_ = Fitted[float]()
    colsample_bytree_ = Fitted[float]()
    initial_predictions_ = Fitted[Floats]()
    train_loss_history_ = Fitted[Floats]()
    validation_loss_history_ = Fitted[Floats]()
    validation_metric_history_ = Fitted[Floats]()

    @property
    def trees_(self) -> list[XGTree]:
        """Round by round, and within a round output by output."""
        return XGTree.all_of(self._state)

    @property
    def derived_features_(self) -> list[str]:
        """The names of the features that were made from the columns, for the trees to split on."""
        state = self._state
        return state.labels[state.columns.n_features :]

    @abstractmethod
    def _read_targets(
        self, rows: Gathered, earlier: BoosterState | None
    ) -> tuple[Floats, Floats | None, NDArray[Any]]:
        """The targets or class codes, the weights of the rows, and the classes if any."""

    @abstractmethod
    def _read_eval_targets(self, rows: Gathered, loss: Loss, classes: NDArray[Any]) -> Floats:
        """The targets of `eval_set`."""

    @abstractmethod
    def _built_in_loss(self, name: Any, targets: Floats, classes: NDArray[Any]) -> Loss:
        """The loss of that name, or for None the one that a custom loss replaces."""

    def _listed_quantiles(self) -> Floats | None:
        return None

    def _raw_scores(
        self, X: Data, state: BoosterState, n_rounds: Any, offset: Data, exposure: Data = None
    ) -> Floats:
        matrix = self._matrix(X, state)
        options = state.options(matrix.n_rows, n_rounds, offset, exposure)
        scores = state.scores(matrix, thread_count(self.n_jobs), *options)
        if state.quantiles is not None:
            return uncross(scores, state.quantiles)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _fit(
        self,
        source: Source,
        offset: Data = None,
        exposure: Data = None,
        groups: Data = None,
        eval_set: Data = None,
        eval_offset: Data = None,
        eval_exposure: Data = None,
        callback: Watch | None = None,
        sample_size: int | None = None,
        n_shards: int | None = None,
    ) -> None:
        _check_eval_arguments(eval_set, offset, eval_offset, exposure, eval_exposure)
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function of one argument, not {callback!r}.")
        is_continued = check_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        earlier = self._state if is_continued else None
        X = None if source.whole is None else source.whole.X  # as given, for the user's splitter
        source = source.tables()
        rows = source.gather()
        targets, weights, classes = self._read_targets(rows, earlier)
        counted = _counted_rows(targets, weights)
        loss = self._loss_for(targets, classes)
        offsets = _counted_offsets(offset, exposure, counted, loss)
        loss = loss.suited_to(counted.targets, counted.weights, offsets)
        columns = earlier.columns if earlier else self._learn_columns(source)
        settings, unset = check_settings(self, columns, loss)
        if earlier:
            settings, unset = earlier.settings_to_continue(settings, unset, loss), frozenset()
        is_tuned = bool(unset & {"n_rounds", "learning_rate"})
        holds_out = eval_set is None and settings.patience is not None
        if is_tuned or holds_out:
            splitter = Splitter.of(
                self, counted, len(classes) > 0, groups, X, targets, settings.seed
            )
        else:
            self._refuse_unused(groups, eval_set is not None, is_continued)

        with self._computing(columns.names) as threads:
            data = TrainingData.of(source, rows, counted, columns, sample_size)
            parts = [Part(data, counted, offsets)]
            if eval_set is not None:
                other = source.beside(*_unpack(eval_set)).tables()
                parts += [
                    self._eval_part(other, eval_offset, eval_exposure, columns, loss, classes)
                ]
            elif holds_out:
                kept, held = splitter.hold_out()
                parts, splitter = [parts[0].take(kept), parts[0].take(held)], splitter.take(kept)
            objective = Objective.of(loss, parts[0].labelled)
            metric = check_metric(self.eval_metric, objective, parts[-1].labelled, classes)
            max_bins = check_integer("max_bins", self.max_bins, 2, MAX_BINS)
            plan = Plan(parts, objective, settings, metric, max_bins)
            held_out = None
            if earlier:
                plan = plan.continuing(earlier, threads)
            elif is_tuned:
                choice = choose(plan.task(splitter, unset), threads)
                plan = plan.with_choice(choice.settings, choice.derived, choice.training_matrix)
                held_out = choice.held_out
            with progress(self.verbose, "boosting", plan.settings.n_rounds) as report:
                bins, boosted = shards.run(source, plan, callback, n_shards, threads, report)
            state = BoosterState.of(plan, bins, boosted, classes, self._listed_quantiles())
            # A model that a callback has cut short is not the one that was validated.
            if held_out and not boosted.was_stopped:
                state = state.calibrated(parts[0], held_out, threads)
        self._state = earlier.followed_by(state) if earlier else state

    def _learn_columns(self, source: Source) -> Columns:
        """A date's weekday or month would break a monotone constraint on it."""
        columns = source.learn_columns(self.categorical_features)
        directions = monotone_directions(self.monotone_constraints, columns)
        return columns.without_calendar(np.flatnonzero(directions).tolist())

    def _loss_for(self, targets: Floats, classes: NDArray[Any]) -> Loss:
        if isinstance(self.loss, XGBoostLossFunction):
            return BoostingAdapter(self.loss, self._built_in_loss(None, targets, classes))
        return self._built_in_loss(self.loss, targets, classes)

    def _refuse_unused(self, groups: Data, has_eval_set: bool, is_continued: bool) -> None:
        """For a fit that does not divide its rows. A continued one has used its parameters."""
        given = {"groups": groups}
        if not is_continued:
            given |= {"cv": self.cv, "validation_fraction": self.validation_fraction}
            given |= {} if has_eval_set else {"eval_metric": self.eval_metric}
        reason = (
            "eval_set gives the validation rows"
            if has_eval_set
            else "no rows are held out. Give early_stopping_rounds, or leave n_estimators or "
            "learning_rate to be chosen"
        )
        for name, value in given.items():
            if value is not None:
                raise ValueError(f"{name} has no effect, since {reason}.")

    def _eval_part(
        self,
        source: Source,
        offset: Data,
        exposure: Data,
        columns: Columns,
        loss: Loss,
        classes: NDArray[Any],
    ) -> Part:
        rows = source.gather()
        counted = _counted_rows(self._read_eval_targets(rows, loss, classes), rows.weights)
        offsets = _counted_offsets(offset, exposure, counted, loss, "eval_")
        return Part(TrainingData.of(source, rows, counted, columns), counted, offsets)


def _counted_rows(targets: Floats, weights: Floats | None) -> RowSubset:
    return RowSubset.of(targets, relative_weights(rounded_ratios(weights, WEIGHT_BITS)))


def _counted_offsets(
    offset: Data, exposure: Data, counted: RowSubset, loss: Loss, prefix: str = ""
) -> Floats | None:
    """Check the rows that count against the loss, and return their offsets."""
    loss.check_targets(counted.targets, "the y of eval_set" if prefix else "y", counted.rows)
    offsets = check_offsets(
        offset, exposure, (counted.n_table_rows, loss.n_outputs), loss.link, prefix
    )
    if offsets is None:
        return None
    offsets = offsets if counted.rows is None else offsets[counted.rows]
    if len(empty := np.flatnonzero(np.isinf(offsets).any(axis=1))):
        row = empty[0] if counted.rows is None else counted.rows[empty[0]]
        raise ValueError(f"{prefix}exposure is 0 in row {row}; drop it, or give it a weight of 0.")
    return offsets


def _check_eval_arguments(
    eval_set: Data, offset: Data, eval_offset: Data, exposure: Data, eval_exposure: Data
) -> None:
    for name, own, held in ("offset", offset, eval_offset), ("exposure", exposure, eval_exposure):
        if (held is not None) != (own is not None and eval_set is not None):
            raise ValueError(f"Give eval_{name} if, and only if, you give {name} and eval_set.")


def _unpack(eval_set: Data) -> tuple[Data, Data, Data]:
    """X, y and the weights, which may be None."""
    if isinstance(eval_set, list) and len(eval_set) == 1:
        eval_set = eval_set[0]
    if not isinstance(eval_set, tuple) or len(eval_set) not in (2, 3):
        raise ValueError("eval_set must be one tuple: (X, y) or (X, y, sample_weight).")
    return eval_set[0], eval_set[1], eval_set[2] if len(eval_set) == 3 else None
