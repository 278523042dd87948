"""Divides the training rows for a booster's own validation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Indices
from pyml._data import check_integer, check_number
from pyml._data.vectors import check_length
from pyml._folds import Fold, make_folds
from pyml.tree._boost.parameters import BoostParameters
from pyml.tree._rows import RowSubset

DEFAULT_FRACTION = 0.1


@dataclass(frozen=True)
class Splitter:
    """Keeps each group's rows on one side, and spreads each class evenly. Rows go by position."""

    strata: Indices  # each row's class; zeros for a numeric target
    groups: Indices | None
    seed: int
    fraction: float | None = None
    n_folds: int | None = None
    given: list[Fold] | None = None

    @classmethod
    def of(
        cls,
        parameters: BoostParameters,
        rows: RowSubset,
        is_stratified: bool,
        groups: Data,
        X: Data,
        y: Data,
        seed: int,
    ) -> Self:
        """From the user's arguments, which cover the rows of zero weight too."""
        cv, fraction = parameters.cv, parameters.validation_fraction
        if cv is not None and fraction is not None:
            raise ValueError("Give cv or validation_fraction, not both.")
        strata = (
            rows.targets.astype(np.intp) if is_stratified else np.zeros(len(rows.targets), np.intp)
        )
        counted = np.arange(rows.n_table_rows) if rows.rows is None else rows.rows
        codes = None if groups is None else _group_codes(groups, rows.n_table_rows)
        splitter = cls(strata, None if codes is None else codes[counted], seed)
        if fraction is not None:
            fraction = check_number("validation_fraction", fraction, 0, 0.9, above=True)
            return replace(splitter, fraction=fraction)
        if cv is None or np.isscalar(cv):
            return replace(splitter, n_folds=None if cv is None else check_integer("cv", cv, 2))
        X = X if hasattr(X, "shape") else np.empty((rows.n_table_rows, 0))
        for_splitter = np.asarray(groups) if codes is not None and hasattr(cv, "split") else None
        folds = make_folds(cv, X, y, None, None, for_splitter, seed)
        if codes is not None and any(
            np.isin(codes[held], codes[train]).any() for train, held in folds
        ):
            raise ValueError("cv puts rows of one of the groups on both sides of a fold.")
        given = _among(folds, counted, rows.n_table_rows)
        if not given:
            raise ValueError("cv gives no fold with both training and validation rows.")
        return replace(splitter, given=given)

    def take(self, rows: Indices) -> Self:
        """For some of the rows."""
        return replace(
            self,
            strata=self.strata[rows],
            groups=None if self.groups is None else self.groups[rows],
            given=None if self.given is None else _among(self.given, rows, len(self.strata)),
        )

    def folds(self, count: int) -> list[Fold]:
        """The user's folds, or else `count` of them. Fewer if rows are few, and maybe none."""
        if self.given is not None:
            return self.given
        units, dealt, _ = self._shuffled_units()
        if len(dealt) < 2:
            return []
        if self.fraction is not None:
            return [self.hold_out()]
        count = min(self.n_folds or count, len(dealt))
        fold_of = np.empty(len(dealt), np.intp)
        fold_of[dealt] = np.arange(len(dealt)) % count
        return [_fold(fold_of[units] == fold) for fold in range(count)]

    def hold_out(self) -> Fold:
        """One division, in which each class keeps a row for training. Of given folds, the last."""
        if self.given:
            return self.given[-1]
        units, dealt, strata = self._shuffled_units()
        spare = dealt[1:][np.diff(strata) == 0]
        if not len(spare):
            counted = "sample rows" if self.groups is None else "groups"
            raise ValueError(f"{len(dealt)} {counted} are too few to hold any out for validation.")
        share = self.fraction or (1 / self.n_folds if self.n_folds else DEFAULT_FRACTION)
        n_held = min(max(1, round(share * len(dealt))), len(spare))
        is_held = np.zeros(len(dealt), bool)
        is_held[spare[(2 * np.arange(n_held) + 1) * len(spare) // (2 * n_held)]] = True
        return _fold(is_held[units])

    def _shuffled_units(self) -> tuple[Indices, Indices, Indices]:
        """Each row's unit (its group, or itself), the units shuffled within strata, and those."""
        units, strata = np.arange(len(self.strata)), self.strata
        if self.groups is not None:  # a group counts under the rarest class that it has
            units = np.unique(self.groups, return_inverse=True)[1]
            rarity = np.argsort(np.argsort(-np.bincount(self.strata), kind="stable"))
            strata = np.zeros(units.max() + 1, np.intp)
            np.maximum.at(strata, units, rarity[self.strata])
        order = np.random.default_rng(self.seed).permutation(len(strata))
        order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
        return units, order, strata[order]


def _fold(is_held: NDArray[np.bool_]) -> Fold:
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _among(folds: list[Fold], rows: Indices, n_rows: int) -> list[Fold]:
    """The folds as positions in `rows`, without those that are left with an empty side."""
    kept = []
    for train, held in folds:
        is_in = np.zeros((2, n_rows), bool)
        is_in[0, train] = is_in[1, held] = True
        kept.append((np.flatnonzero(is_in[0, rows]), np.flatnonzero(is_in[1, rows])))
    return [(train, held) for train, held in kept if len(train) and len(held)]


def _group_codes(groups: Data, n_rows: int) -> Indices:
    values = np.asarray(groups)
    if values.ndim != 1:
        raise ValueError(f"groups must be a vector, not of shape {values.shape}.")
    check_length(len(values), n_rows, "groups")
    try:
        levels, codes = np.unique(values, return_inverse=True)
        has_gaps = any(level is None for level in levels[:1]) or bool((levels != levels).any())
    except TypeError:
        has_gaps = True
    if has_gaps:
        raise ValueError("groups must name a group for every row, by values of one type.")
    return codes
