"""Logistic regression and the SVM: the usual solvers, with one round for each pass they make."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Data, Floats
from pyml._data import check_labels, encode_labels
from pyml._linalg import make_design
from pyml._moments import ColumnMoments
from pyml.distributed._blocks import Blocks, add
from pyml.distributed._columns import Columns
from pyml.distributed._dataset import Block, Dataset
from pyml.linear._classifier import LinearClassifier, coef_shape
from pyml.linear._problem.class_rows import ClassProblem, Rows
from pyml.linear._problem.classification import Census, Problem, Sums
from pyml.linear._problem.losses import ClassLoss
from pyml.linear._problem.objective import Frame
from pyml.linear._settings import Settings

SAMPLED_VALUES = 2**22


def fit_classifier(
    model: LinearClassifier, data: Dataset, coef_init: Data = None, intercept_init: Data = None
) -> None:
    settings, blocks = Settings.of(model), data.numeric().blocks
    with model._computing(data.names) as threads:
        survey = blocks.map(_Survey.of, model.class_weight is None).reduce(_Survey.merge)
        if not survey.totals.any():
            raise ValueError("sample_weight is zero in every row.")
        # Each distinct label stands in for all its rows, with their total weight.
        labels, totals = check_labels(
            survey.labels, len(survey.labels), survey.totals, model.class_weight
        )
        assert totals is not None
        shape = coef_shape(len(labels.classes), data.n_columns)
        start = model._check_start(coef_init, intercept_init, shape, "_init")
        factors = totals / np.where(totals > 0, survey.totals, 1)
        blocks = blocks.map(_encode, survey.labels, labels.codes, factors)
        columns = survey.columns or blocks.map(Columns.of).reduce(Columns.merge)
        problem = BlockProblem.of(
            blocks.kept(columns.n_bytes),
            columns,
            np.bincount(labels.codes, totals),
            model._loss,
            settings,
            threads,
        )
        outcome = model._solve(problem, start)
    model._finish(outcome, labels.classes, data.names)


class _Survey(NamedTuple):
    """The sorted labels and the weight of each; `columns` too, if the weights are final."""

    labels: NDArray[Any]
    totals: Floats
    columns: Columns | None

    @classmethod
    def of(cls, block: Block, with_columns: bool) -> Self:
        labels, codes = encode_labels(block.y, block.X.shape[0])
        totals = np.bincount(codes, block.weights).astype(np.float64)
        return cls(labels, totals, Columns.of(block) if with_columns else None)

    def merge(self, other: Self) -> Self:
        is_mixed = (self.labels.dtype.kind in "biuf") != (other.labels.dtype.kind in "biuf")
        both = np.concatenate([self.labels, other.labels], dtype=object if is_mixed else None)
        labels, codes = encode_labels(both, None)
        totals = np.bincount(codes, np.concatenate([self.totals, other.totals]))
        columns = self.columns or other.columns
        if self.columns and other.columns:
            columns = self.columns.merge(other.columns)
        return type(self)(labels, totals.astype(np.float64), columns)


def _encode(block: Block, labels: NDArray[Any], codes: Codes, factors: Floats) -> Block | None:
    """With y as class codes, and the class weights applied."""
    positions = encode_labels(block.y, None).codes_among(labels, "y", "an earlier pass")
    weights = block.weights
    if (factors != 1).any():
        weights = factors[positions] * (1 if weights is None else weights)
    block = block._replace(y=codes[positions], weights=weights)
    return block if block.has_weight else None


class _Recipe(NamedTuple):
    """What turns a block into its part of the problem."""

    census: Census
    extent: Floats
    loss: type[ClassLoss]
    settings: Settings
    frame: Frame

    def problem(self, block: Block) -> ClassProblem:
        census, shift = self.census, self.census.mean
        if not isinstance(block.X, np.ndarray):  # a shift fills a sparse column in
            shift = np.where(shift**2 > 100 * census.variance, shift, 0)
        design, offset = make_design(block.X, 1, shift), census.mean - shift
        moments = ColumnMoments(design, census.total_weight, offset, census.variance, self.extent)
        rows = Rows(block.X, block.y, block.weights)
        return ClassProblem.of_block(rows, moments, census, self.loss, self.settings, self.frame)


class _MeanLoss:
    """Also notes the curvature, by which the blocks will share out the next sample."""

    def __init__(self, blocks: Blocks[ClassProblem]) -> None:
        self.blocks, self.curvature = blocks, 0.0

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        value, gradient, self.curvature = self.blocks.map(_evaluate, theta).reduce(add)
        return value, np.array(gradient)


@dataclass(frozen=True)
class BlockProblem(Problem):
    """A classifier's problem as the sum of its blocks'."""

    mean_loss: _MeanLoss
    columns: Columns

    is_sampling_a_pass = True

    @classmethod
    def of(
        cls,
        blocks: Blocks[Block],
        columns: Columns,
        class_totals: Data,
        loss: type[ClassLoss],
        settings: Settings,
        threads: int,
    ) -> Self:
        census = Census(
            columns.n_rows,
            columns.n_stored,
            columns.is_dense,
            class_totals,
            columns.total_weight,
            columns.mean,
            columns.variance,
        )
        frame = Frame.around(census.mean, census.variance, settings.fit_intercept)
        # A user's solver and penalty stay in this process.
        recipe = _Recipe(
            census, columns.extent, loss, replace(settings, solver="auto", penalty=None), frame
        )
        mean_loss = _MeanLoss(blocks.map(recipe.problem))
        objective = census.objective(mean_loss, loss, frame, settings)
        return cls(census, loss, objective, threads, mean_loss, columns)

    @property
    def largest_sample(self) -> int:
        return self.columns.affordable_rows(SAMPLED_VALUES)

    @property
    def summed_curvature(self) -> float:
        return self.mean_loss.curvature

    def total(self, statistic: Callable[..., Sums], theta: Floats, *arguments: Any) -> Sums:
        sums = self.mean_loss.blocks.map(
            _measure, self.summed_curvature, statistic, theta, arguments
        )
        total: Sums = copy.deepcopy(sums.reduce(add))  # what comes over the network is read-only
        return total

    def sample(self, size: int, settings: Settings) -> ClassProblem:
        parts = self.mean_loss.blocks.map(_draw, size).collect()
        rows = Rows.joined([part for part in parts if part is not None])
        frame = self.objective.frame
        return ClassProblem.of(rows, self.n_classes, self.loss, settings, self.threads, frame)


def _evaluate(problem: ClassProblem, theta: Floats) -> tuple[float, Floats, float]:
    with np.errstate(over="ignore", invalid="ignore"):  # a trial step may overflow, and is refused
        return *problem.mean_loss(theta), problem.summed_curvature


def _measure(
    problem: ClassProblem,
    summed_curvature: float,
    statistic: Callable[..., Any],
    theta: Floats,
    arguments: tuple[Any, ...],
) -> Any:
    own = _evaluate(problem, theta)[2]
    share = own / summed_curvature if own < summed_curvature else 1.0
    return statistic(replace(problem, share=share), theta, *arguments)


def _draw(problem: ClassProblem, size: int) -> Rows:
    share = problem.importance().sum() / np.sqrt(problem.census.class_totals).sum()
    return replace(problem, share=share).draw(size)
