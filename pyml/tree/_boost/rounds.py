"""The rounds of gradient boosting on binned rows, and when they stop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats
from pyml._source.lockstep import Pooled, alone
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.growth.grown import GrownTrees
from pyml.tree._boost.metrics import Metric
from pyml.tree._boost.objective import Labelled, Objective
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.stage import Stage


class BoostingRound(NamedTuple):
    """What a booster's `callback` is told after each round. Scores that do not exist are None."""

    n_rounds: int
    train_loss: float
    validation_loss: float | None
    validation_metric: float | None


# Returns True to stop after this round.
Watch = Callable[[BoostingRound], object]


class Shard(NamedTuple):
    """Where one worker's rows lie among all: for the training part, then any validation part."""

    first_rows: list[int]
    n_rows_in_all: list[int]
    effective_rows: float  # of all the training rows
    validation: Labelled | None  # all of it, if a metric needs that

    @classmethod
    def of_all(cls, parts: list[Labelled]) -> "Shard":
        n_rows, weights = parts[0].n_rows, parts[0].weights
        n_effective = n_rows / (1 if weights is None else float(np.mean(weights**2)))  # Kish's
        validation = parts[1] if len(parts) > 1 else None
        return cls([0] * len(parts), [part.n_rows for part in parts], n_effective, validation)


class Boosted(NamedTuple):
    """The first `n_rounds` of each output's trees are the model. Histories cover all that ran."""

    trees: list[GrownTrees]
    leaf_vectors: Floats | None
    n_rounds: int
    train_losses: list[float]
    validation_losses: list[float]
    validation_metrics: list[float]
    was_stopped: bool  # by a `watch`


class Rounds:
    """A fit that goes on for as long as it is asked to, and its history.

    The table holds the training rows of `parts[0]`, then the validation rows of any second part.
    """

    def __init__(
        self,
        table: BinnedTable,
        parts: list[Labelled],
        objective: Objective,
        settings: BoostSettings,
        threads: int,
        metric: Metric | None = None,
        shard: Shard | None = None,
    ) -> None:
        self.settings, self.metric, self.shard = settings, metric, shard or Shard.of_all(parts)
        self.stage = Stage(table, parts, objective, settings, self.shard, threads)
        self.is_shard = parts[0].n_rows < self.shard.n_rows_in_all[0]
        self.validation_scores = self.stage.scores[:, parts[0].n_rows :].T  # a live view
        self.train_losses: list[float] = []
        self.validation_losses: list[float] = []
        self.validation_metrics: list[float] = []  # the losses again, if there is no metric

    def advance(self, n_rounds: int) -> None:
        """Add some rounds, whatever the settings say about stopping. Not for a shard."""
        for count in [n_rounds] if self.metric is None else [1] * n_rounds:
            alone(self._add_rounds(count))

    def run(self, watch: Watch | None = None) -> Pooled[Boosted]:
        """Add rounds until the settings, or the `watch` of any shard, say to stop."""
        settings, metrics, kept, stops = self.settings, self.validation_metrics, 0, False
        sign = -1 if self.metric is not None and self.metric.higher_is_better else 1
        for done in range(1, settings.n_rounds + 1):
            yield from self._add_rounds(1)
            if not settings.patience or done == 1 or sign * metrics[-1] < sign * metrics[kept - 1]:
                kept = done
            if watch is not None:
                answer = watch(self._latest())
                stops = answer is True or answer is np.True_  # not a count that `write` returned
                if self.is_shard:
                    stops = bool((yield np.array([int(stops)]))[0])
            if stops or (settings.patience and done - kept >= settings.patience):
                break
        histories = self.train_losses, self.validation_losses, metrics
        return Boosted(self.stage.trees, self.stage.leaf_vectors(), kept, *histories, stops)

    def _add_rounds(self, count: int) -> Pooled[None]:
        """A metric is measured after the last of them."""
        if not self.train_losses:
            yield from self.stage.begin()
        train_losses, losses = yield from self.stage.add_rounds(count)
        self.train_losses += train_losses
        if len(self.validation_scores):
            self.validation_losses += losses
            metric = self.metric
            self.validation_metrics += (
                losses if metric is None else [(yield from self._measure(metric))]
            )

    def _measure(self, metric: Metric) -> Pooled[float]:
        """A metric such as the AUC is no sum over rows, so every shard is given all the scores."""
        own, shard = self.validation_scores, self.shard
        assert shard.validation is not None
        scores, first = np.zeros((shard.n_rows_in_all[1], own.shape[1])), shard.first_rows[1]
        scores[first : first + len(own)] = own
        return metric(shard.validation, (yield scores))

    def _latest(self) -> BoostingRound:
        return BoostingRound(
            self.settings.first_round + len(self.train_losses),
            self.train_losses[-1],
            self.validation_losses[-1] if self.validation_losses else None,
            self.validation_metrics[-1] if self.validation_metrics else None,
        )
