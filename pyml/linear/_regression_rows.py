"""The two forms in which a regression meets its rows: as their statistics, or as they are."""

from typing import Any, NamedTuple, Self

from pyml._core.arrays import Floats
from pyml._data import check_targets
from pyml._loss import SquaredError
from pyml._moments import column_moments
from pyml._moments.sufficient import SufficientStatistics
from pyml._scoring import r_squared
from pyml._source import Block, Blocks
from pyml._source.memory import OneBlock
from pyml.linear._inference.least_squares import ErrorMoments, measure_errors
from pyml.linear._penalties.intercept import with_ones
from pyml.linear._problem import LeastSquaresProblem, RowProblem
from pyml.linear._settings import Settings
from pyml.linear._solvers import Solution, Start, prefers_statistics, solve
from pyml.linear._state import RegressionState

MAX_SUMMARIZED_COLUMNS = 10_000  # 800 MB for each square matrix


def suits_statistics(block: Block, settings: Settings) -> bool:
    is_squared = settings.custom_loss is None
    return is_squared and prefers_statistics(block.X, settings.regularizer, settings.options)


def require_statistics(purpose: str, n_columns: int, settings: Settings) -> None:
    """Refuse what statistics cannot serve, where there is no other way."""
    if settings.custom_loss is not None:
        raise ValueError(f"{purpose} needs the squared loss; leave loss at None.")
    if n_columns > MAX_SUMMARIZED_COLUMNS:
        raise ValueError(f"{purpose} takes up to 10,000 columns, not {n_columns:,}.")


class WholeRows(NamedTuple):
    """Rows in memory that are too wide for their statistics, or have a custom loss."""

    block: Block
    is_vector: bool

    @classmethod
    def of(cls, block: Block) -> Self:
        y = check_targets(block.y, block.X.shape[0])
        return cls(block._replace(y=y.reshape(len(y), -1)), y.ndim == 1)

    @property
    def n_targets(self) -> int:
        return len(self.block.y.T)

    @property
    def blocks(self) -> Blocks[Block]:
        return OneBlock(self.block)

    @property
    def threads(self) -> int:
        return self.block.threads

    def with_ones(self) -> Self:
        return self._replace(block=with_ones(self.block))

    def spread(self, centred: bool) -> Floats:
        moments = column_moments(self.block.X, self.block.weights, self.threads)
        return moments.variance if centred else moments.variance + moments.mean**2

    def problem(self, settings: Settings) -> RowProblem:
        loss = settings.loss(SquaredError(self.n_targets))
        return RowProblem.of(self.blocks, loss, settings.fit_intercept, self.threads)

    def solve(self, settings: Settings, start: Start) -> tuple[Solution, list[float], Floats]:
        """The solution, R² for each target, and the mean of each column."""
        problem = self.problem(settings)
        solution = solve(problem, settings.regularizer, start, settings.options)
        if problem.loss.is_quadratic and self.n_targets == 1:  # which saves a pass
            errors = [2 * solution.mean_loss]
        else:
            errors = problem.squared_errors(solution.theta).tolist()
        assert problem.target_variance is not None
        scores = list(map(r_squared, errors, problem.target_variance.tolist()))
        return solution, scores, problem.columns.mean


class SummarizedRows(NamedTuple):
    """The statistics of some blocks together with any `earlier` batches."""

    blocks: Blocks[Block]
    statistics: SufficientStatistics
    is_vector: bool
    threads: int
    earlier: tuple[SufficientStatistics, ErrorMoments | None] | None = None

    @classmethod
    def of(cls, blocks: Blocks[Block], n_columns: int, threads: int) -> Self:
        """In one pass."""
        checked = blocks.map(WholeRows.of)
        statistics, is_vector = checked.map(_summarize).reduce_lists(_merge, n_columns**2)
        return cls(checked.map(_block_of), statistics, is_vector, threads)

    @classmethod
    def of_batch(cls, block: Block, state: RegressionState | None) -> Self:
        batch = cls.of(OneBlock(block), block.X.shape[1], block.threads)
        if state is None or state.statistics is None:
            return batch
        if batch.n_targets != (n_before := len(state.coef_matrix)):
            raise ValueError(f"y has {batch.n_targets} targets, but had {n_before} before.")
        merged = SufficientStatistics.merged([state.statistics, batch.statistics], block.threads)
        return batch._replace(statistics=merged, earlier=(state.statistics, state.error_moments))

    @property
    def n_targets(self) -> int:
        return len(self.statistics.origin) - self.statistics.n_features

    def with_ones(self) -> Self:
        return self._replace(statistics=self.statistics.with_ones())

    def spread(self, centred: bool) -> Floats:
        return self.statistics.second_moments(centred).diagonal()[: self.statistics.n_features]

    def solve(self, settings: Settings, start: Start) -> tuple[Solution, list[float], Floats]:
        """The solution, R² for each target, and the mean of each column."""
        statistics = self.statistics
        problem = LeastSquaresProblem(statistics, settings.fit_intercept, self.threads)
        solution = solve(problem, settings.regularizer, start, settings.options)
        variances = statistics.gram.diagonal()[statistics.n_features :].tolist()
        if len(variances) == 1:
            errors = [2 * solution.mean_loss]
        else:
            errors = statistics.squared_errors(solution.coef, solution.intercept).tolist()
        return solution, list(map(r_squared, errors, variances)), statistics.mean

    def remember(self, coef: Floats, settings: Settings) -> dict[str, Any]:
        """The fields of a state that let `partial_fit` and `summary()` follow."""
        moments = None
        if settings.is_plain:
            arguments = self.earlier, coef, settings.fit_intercept, self.threads
            moments = measure_errors(self.blocks, self.statistics, *arguments)
        return {"statistics": self.statistics, "error_moments": moments}


def _block_of(rows: WholeRows) -> Block:
    return rows.block


def _summarize(rows: WholeRows) -> tuple[SufficientStatistics, bool] | None:
    block = rows.block
    if not block.has_weight:
        return None
    return SufficientStatistics.of(block.X, block.y, block.weights, block.threads), rows.is_vector


def _merge(parts: list[tuple[SufficientStatistics, bool]]) -> tuple[SufficientStatistics, bool]:
    statistics, are_vectors = zip(*parts, strict=True)
    return SufficientStatistics.merged(statistics, 1), all(are_vectors)
