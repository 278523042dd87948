"""A fitted booster: its trees, how their sum becomes a prediction, and how it was fitted."""

from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Floats
from pyml._data import Columns, check_integer
from pyml._loss import Loss
from pyml._loss.links import LINKS, LOGIT, MULTINOMIAL_LOGIT
from pyml._loss.offsets import check_offsets
from pyml._loss.quantile import uncross, uncrossing_order
from pyml._state import Sizes, record, row_data
from pyml._uncertainty import Estimate, HeldOut, Intervals, LabelSets
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.assemble import assemble
from pyml.tree._boost.parameters import CHOSEN
from pyml.tree._boost.rounds import Boosted
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.splitter import DEFAULT_FRACTION
from pyml.tree._boost.task import Part, Plan
from pyml.tree._boost.tuning.search import HeldOutScores
from pyml.tree._model.derived import sum_by_column
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._model.format_1 import ensemble_fields
from pyml.tree._model.trees import CLASS_LEAVES, LEAF, VECTOR_LEAVES, Trees

HISTORIES = "train_loss_history", "validation_loss_history", "validation_metric_history"


@record("trees.booster")
class BoosterState(TreeEnsemble):
    """The trees come round by round. `quantiles` are there if the user asked for a list of them."""

    _: KW_ONLY
    link: str
    quantiles: Annotated[Floats, "finite[k]"] | None
    n_estimators: int
    learning_rate: float
    max_depth: int
    max_leaves: int | None
    min_samples_leaf: int
    reg_lambda: float
    subsample: float
    colsample_bytree: float
    total_gain: float  # lets a continued fit add to the importances
    train_loss_history: Annotated[Floats, "float[r]"]
    validation_loss_history: Annotated[Floats, "float[*]"]
    validation_metric_history: Annotated[Floats, "float[*]"]
    held_out: HeldOut | None = row_data()

    @classmethod
    def of(
        cls,
        plan: Plan,
        bins: Bins,
        boosted: Boosted,
        classes: NDArray[Any],
        quantiles: Floats | None,
    ) -> Self:
        data, objective = plan.parts[0].data, plan.objective
        n_features = data.sample.n_columns
        trees, gains = assemble(boosted.trees, boosted.n_rounds, bins, n_features, objective.start)
        if boosted.leaf_vectors is not None:
            vectors = boosted.leaf_vectors[: np.count_nonzero(trees.nodes["rule"] == LEAF)].copy()
            trees = replace(
                trees, outputs=np.full_like(trees.outputs, VECTOR_LEAVES), leaf_vectors=vectors
            )
        gains = sum_by_column(gains, data.columns, plan.derived)
        return cls(
            data.columns,
            trees,
            classes,
            plan.derived,
            feature_importances=gains / (gains.sum() or 1),
            link=objective.loss.link.name,
            quantiles=quantiles,
            n_estimators=boosted.n_rounds,
            **{name: getattr(plan.settings, field) for name, field in CHOSEN.items()},
            total_gain=float(gains.sum()) * objective.step_unit**2,
            train_loss_history=np.array(boosted.train_losses),
            validation_loss_history=np.array(boosted.validation_losses),
            validation_metric_history=np.array(boosted.validation_metrics if plan.metric else []),
        )

    def calibrated(self, train: Part, held: HeldOutScores, threads: int) -> Self:
        """With intervals or sets of labels, from the scores that validation gave some rows."""
        sample, positions = train.sample()
        positions = held.rows if positions is None else positions[held.rows]
        rows = positions if train.subset.rows is None else train.subset.rows[positions]
        targets, predictions = sample.labelled.targets[held.rows], self.predictions(held.scores)
        state = replace(self, held_out=HeldOut(rows, predictions))
        if len(self.classes):
            label_sets = LabelSets.fit(predictions, targets.astype(np.intp), held.weights)
            return replace(state, label_sets=label_sets)
        cells = sample.matrix.take(held.rows if sample.rows is None else sample.rows[held.rows])
        estimate = Estimate(cells.data, self.central(predictions))
        intervals = Intervals.fit(
            self.columns, estimate, targets, held.weights, self.feature_importances, threads
        )
        return replace(state, intervals=intervals)

    def predictions(self, scores: Floats) -> Floats:
        """What raw scores stand for, with a column for each target, quantile or class."""
        if self.quantiles is not None:
            return uncross(scores, self.quantiles)
        values = LINKS[self.link].inverse(scores)
        return np.hstack([1 - values, values]) if len(self.classes) == 2 else values

    def central(self, predictions: Floats) -> Floats:
        """Of several quantiles, only the one nearest the median."""
        if self.quantiles is None:
            return predictions
        return predictions[:, [np.abs(self.quantiles - 0.5).argmin()]]

    def settings_to_continue(
        self, settings: BoostSettings, unset: frozenset[str], loss: Loss
    ) -> BoostSettings:
        """Those of the rounds to add. What the user left open stays as it was."""
        if "n_rounds" in unset or settings.n_rounds <= self.n_estimators:
            raise ValueError(
                f"With warm_start, n_estimators must exceed the {self.n_estimators} rounds so far."
            )
        if (loss.link.name, loss.n_outputs) != (self.link, len(self.trees.base)):
            raise ValueError("With warm_start, the loss must keep its link and its outputs.")
        kept = {field: getattr(self, name) for name, field in CHOSEN.items() if field in unset}
        kept["vector_leaves"] = bool(self.trees.outputs[0] == VECTOR_LEAVES)
        n_rounds = settings.n_rounds - self.n_estimators
        return replace(settings, n_rounds=n_rounds, first_round=self.n_estimators, **kept)

    def followed_by(self, later: Self) -> Self:
        """This model and one that was fitted on top of its scores, as one."""
        gains = sum(part.total_gain * part.feature_importances for part in (self, later))
        histories: dict[str, Any] = {}
        for name in HISTORIES:  # entry i stays that of round i, even if it had no validation rows
            before, after = getattr(self, name)[: self.n_estimators], getattr(later, name)
            gap = np.full(self.n_estimators - len(before) if len(after) else 0, np.nan)
            histories[name] = np.concatenate([before, gap, after])
        return replace(
            later,
            trees=Trees.concatenate([self.trees, later.trees]),
            derived=self.derived,
            feature_importances=np.asarray(gains / (np.sum(gains) or 1)),
            n_estimators=self.n_estimators + later.n_estimators,
            total_gain=self.total_gain + later.total_gain,
            **histories,
        )

    @property
    def initial_predictions(self) -> Floats:
        return self.trees.base.copy()

    def options(
        self, n_rows: int, n_rounds: Any, offset: Data, exposure: Data = None
    ) -> tuple[int | None, Floats | None]:
        """The arguments of a prediction, as a count of trees and offsets."""
        n_trees = offsets = None
        if n_rounds is not None:
            per_round = len(self.trees.outputs) // self.n_estimators
            n_trees = per_round * check_integer("n_rounds", n_rounds, 0, self.n_estimators)
        if offset is not None or exposure is not None:
            shape = n_rows, len(self.trees.base)
            offsets = check_offsets(offset, exposure, shape, LINKS[self.link])
        return n_trees, offsets

    def explain(self, matrix: FeatureMatrix, threads: int) -> Floats:
        """Where quantiles are put in order, their explanations go with them."""
        values = super().explain(matrix, threads)
        if self.quantiles is None:
            return values
        order = uncrossing_order(self.scores(matrix, threads), self.quantiles)
        return np.take_along_axis(values, order[..., None], axis=1)

    def is_sound(self, sizes: Sizes) -> bool:
        n_classes, link = len(self.classes), LINKS.get(self.link)
        if link is LOGIT:
            has_its_outputs = (n_classes, sizes["k"]) == (2, 1)
        elif link is MULTINOMIAL_LOGIT:
            has_its_outputs = n_classes == sizes["k"] > 2
        else:
            has_its_outputs = link is not None and not n_classes
        return (
            has_its_outputs
            and 0 < self.n_estimators <= sizes["r"]
            and sizes["m"] % self.n_estimators == 0
            and CLASS_LEAVES not in self.trees.outputs
            and super().is_sound(sizes)
        )

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        fields = ensemble_fields(old, columns)
        if old["class"] == "RereXGboost":
            link = (LOGIT if len(old["classes_"]) == 2 else MULTINOMIAL_LOGIT).name
        else:
            link = "log" if old["_is_log_scale_"] else "identity"
        plain = {name: getattr(BoostSettings(), field) for name, field in CHOSEN.items()}
        given = {name: old[name] for name in CHOSEN if old.get(name, "auto") != "auto"}
        return cls(
            **fields,
            link=link,
            quantiles=None,
            n_estimators=old["n_estimators_"],
            **plain | given,
            total_gain=0.0,
            train_loss_history=old["train_loss_history_"],
            validation_loss_history=old["validation_loss_history_"],
            validation_metric_history=np.empty(0),
        )

    @classmethod
    def parameters_from_format_1(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        """That release stored a value for these even where it had no effect."""
        loss = str(parameters.get("loss")).lower()
        has_effect = {
            "quantile": loss == "quantile",
            "huber_delta": loss == "huber",
            "validation_fraction": parameters.get("early_stopping_rounds") is not None
            and parameters.get("validation_fraction") != DEFAULT_FRACTION,
        }
        return {
            name: value if has_effect.get(name, True) else None
            for name, value in parameters.items()
        }
