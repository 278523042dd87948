"""The table of estimates that `summary()` returns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pyml._core.arrays import Floats
from pyml._data import check_number
from pyml._errors import ColumnError
from pyml._report import Report, Table
from pyml._state import Record, Sizes, record


@record("linear.refusal")
class Refusal(Record):
    """Why a fit has no standard errors. With a `column`, the reason is said of that column."""

    reason: str
    column: int | None = None

    def is_sound(self, sizes: Sizes) -> bool:
        return self.column is None or 0 <= self.column < sizes["d"]

    def error(self, names: list[str] | None) -> ValueError:
        if self.column is None:
            return ValueError(self.reason)
        return ColumnError(self.column, self.reason, names)


@dataclass(frozen=True)
class Summary(Report):
    """Inference for each term of an unpenalised model, the intercept first.

    Attributes
    ----------
    names : list of str
    coef, std_error : ndarray
    statistic : ndarray
        The t value, or the z value where `df_residual` is None.
    p_value : ndarray
        Two-sided.
    lower, upper : ndarray
        The confidence interval at the level `confidence`.
    df_residual : float or None
        The rows less the terms.
    facts : dict
        Figures for the model as a whole.
    """

    names: list[str]
    coef: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    lower: Floats
    upper: Floats
    confidence: float
    df_residual: float | None
    facts: dict[str, float]

    @classmethod
    def of(
        cls,
        names: list[str],
        coef: Floats,
        std_error: Floats,
        confidence: float,
        df_residual: float | None,
        facts: dict[str, float],
    ) -> Self:
        """Complete the table from the estimates and their standard errors."""
        upper_tail = (1 + check_number("confidence", confidence, 0, 1, above=True)) / 2
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            statistic = np.where(coef == 0, 0.0, coef / std_error)
        if df_residual is None:
            tail, quantile = special.ndtr(-np.abs(statistic)), special.ndtri(upper_tail)
        else:
            tail = special.stdtr(df_residual, -np.abs(statistic))
            quantile = special.stdtrit(df_residual, upper_tail)
        lower, upper = coef - quantile * std_error, coef + quantile * std_error
        return cls(
            names,
            coef,
            std_error,
            statistic,
            2 * tail,
            lower,
            upper,
            confidence,
            df_residual,
            facts,
        )

    def _parts(self) -> list[Table | str]:
        letter, tail = "z" if self.df_residual is None else "t", 50 * (1 - self.confidence)
        header = "", "coef", "std error", letter, "p", f"{tail:.4g}%", f"{100 - tail:.4g}%"
        columns = self.coef, self.std_error, self.statistic, self.p_value, self.lower, self.upper
        formats = ".5g", ".4g", ".2f", ".2g", ".5g", ".5g"
        rows = [
            (name, *map(format, values, formats))
            for name, *values in zip(self.names, *columns, strict=True)
        ]
        facts = ", ".join(f"{name} {value:.6g}" for name, value in self.facts.items())
        return [Table(rows, header), facts]

    def __repr__(self) -> str:
        return str(self)
