"""A booster's checked problem: its rows, the task of choosing settings, and the final plan."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._data import Columns, relative_weights
from pyml._folds import Fold
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.metrics import Metric
from pyml.tree._boost.objective import Labelled, Objective
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.splitter import Splitter
from pyml.tree._features import DerivedFeatures
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._rows import RowSubset
from pyml.tree._training import TrainingData


class Sample(NamedTuple):
    """Some rows of a matrix in this process (None is all), and their labels."""

    matrix: FeatureMatrix
    rows: Indices | None
    labelled: Labelled


@dataclass(frozen=True)
class Part:
    """The rows to train on, or to validate on, wherever their cells are."""

    data: TrainingData
    subset: RowSubset
    offsets: Floats | None

    @property
    def labelled(self) -> Labelled:
        return Labelled(self.subset.targets, self.subset.weights, self.offsets)

    def take(self, kept: Indices) -> Self:
        _, weights, offsets = self.labelled.take(kept)
        return replace(
            self, subset=self.subset.take(kept)._replace(weights=weights), offsets=offsets
        )

    def shifted(self, offsets: Floats) -> Self:
        """With more offsets, which are given for all rows of the table."""
        own = offsets if self.subset.rows is None else offsets[self.subset.rows]
        return replace(self, offsets=own if self.offsets is None else own + self.offsets)

    def extended(self, derived: DerivedFeatures, sample: FeatureMatrix | None = None) -> Self:
        """With derived features and their linear term. `sample` has its own values of them."""
        data = self.data
        if (linear := derived.offsets(data.sample)) is not None and data.sampled_rows is not None:
            linear = data.blocks.map(_linear_term, shared=derived).concatenate()
        sample = derived.extend(data.sample) if sample is None else sample
        if data.sampled_rows is not None:
            features = np.arange(data.sample.n_columns, sample.n_columns)
            sampled = self.subset._replace(rows=data.sampled_rows).rows_by_block(data.block_sizes)
            ends = np.cumsum([len(rows) for rows in sampled if rows is not None])
            own = list(zip(sampled, np.split(sample.gather(features, None), ends, 1), strict=False))
            data = replace(data, blocks=data.blocks.map(_extend, shared=derived, each=own))
        part = replace(self, data=replace(data, sample=sample))
        return part if linear is None else part.shifted(linear)

    def sample(self) -> tuple[Sample, Indices | None]:
        """Those of the rows that this process has, and their positions; None if it has all."""
        data, rows = self.data, self.subset.rows
        if data.sampled_rows is None:
            return Sample(data.sample, rows, self.labelled), None
        rows = np.arange(self.subset.n_table_rows) if rows is None else rows
        _, positions, in_sample = np.intersect1d(rows, data.sampled_rows, True, True)
        weights = None if data.sampled_weights is None else data.sampled_weights[in_sample]
        labelled = self.labelled.cut(positions)._replace(weights=relative_weights(weights))
        return Sample(data.sample, in_sample, labelled), positions


@dataclass(frozen=True)
class Task:
    """The training rows, or on Dask a sample of `n_rows_in_all` of them.

    `settings` has the user's values, and those of a plain fit in the fields that are `unset`.
    """

    matrix: FeatureMatrix
    rows: Indices | None
    labelled: Labelled
    columns: Columns
    n_levels: dict[int, int]
    n_rows_in_all: int
    validation: Sample | None  # from eval_set, or held out for early_stopping_rounds
    splitter: Splitter
    objective: Objective
    metric: Metric | None
    settings: BoostSettings
    unset: frozenset[str]
    max_bins: int

    def folds(self, count: int) -> list[Fold]:
        """Positions in `labelled`: the user's folds, or else up to `count`. There may be none."""
        return self.splitter.folds(count)


@dataclass(frozen=True)
class Plan:
    """The fit that gives the model: on the first part, with any second one for validation."""

    parts: list[Part]
    objective: Objective
    settings: BoostSettings
    metric: Metric | None
    max_bins: int
    derived: DerivedFeatures | None = None

    def task(self, splitter: Splitter, unset: frozenset[str]) -> Task:
        train, *others = self.parts
        sample, positions = train.sample()
        validation = others[0].sample()[0] if others else None
        return Task(
            *sample,
            train.data.columns,
            train.data.n_levels,
            train.labelled.n_rows,
            validation if validation and validation.labelled.n_rows else None,
            splitter if positions is None else splitter.take(positions),
            self.objective,
            self.metric,
            self.settings,
            unset,
            self.max_bins,
        )

    def with_choice(
        self, settings: BoostSettings, derived: DerivedFeatures | None, sample: FeatureMatrix | None
    ) -> Self:
        """`sample` is the task's matrix with the derived features that training should see."""
        if derived is None:
            return replace(self, settings=settings)
        train, *others = self.parts
        parts = [train.extended(derived, sample), *(part.extended(derived) for part in others)]
        objective = Objective.of(self.objective.loss, parts[0].labelled)
        return replace(self, parts=parts, objective=objective, settings=settings, derived=derived)

    def continuing(self, earlier: TreeEnsemble, threads: int) -> Self:
        """With the scores of an earlier model in place of the start."""
        parts = []
        for part in self.parts:
            scores = part.data.blocks.map(_scores, part.data.block_threads(threads), shared=earlier)
            parts.append(part.shifted(scores.concatenate()))
        objective = Objective.of(self.objective.loss, parts[0].labelled, 0 * self.objective.start)
        objective = objective._replace(spreads=self.objective.spreads)
        return replace(self, parts=parts, objective=objective)


def _scores(matrix: FeatureMatrix, model: TreeEnsemble, threads: int) -> Floats:
    return model.scores(matrix, threads)


def _linear_term(matrix: FeatureMatrix, derived: DerivedFeatures) -> Floats | None:
    return derived.offsets(matrix)


def _extend(
    matrix: FeatureMatrix, derived: DerivedFeatures, own: tuple[Indices, Floats]
) -> FeatureMatrix:
    """The rows of the sample keep its features, in which their own targets play no part."""
    extended, (rows, features) = derived.extend(matrix), own
    cells = extended.gather(np.arange(extended.n_columns), None)
    cells[matrix.n_columns :, rows] = features
    return FeatureMatrix(list(cells))
