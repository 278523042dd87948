"""Names an ensemble's members, fits them, and finds what they say of rows they have not seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from sklearn.utils.validation import has_fit_parameter

from pyml._base import Estimator, state_of
from pyml._core.arrays import Codes, Data, Floats, Indices
from pyml._folds import Fold, fit_copy, make_folds, take_rows
from pyml._uncertainty import HeldOut

N_FOLDS = 5


def name_members(given: Any) -> dict[str, Any]:
    """From a dict, or a list of estimators or of (name, estimator)."""
    pairs = [
        item if isinstance(item, tuple) else (f"{type(item).__name__}-{i}", item)
        for i, item in enumerate(given.items() if isinstance(given, Mapping) else given)
    ]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("The names in estimators must be distinct.")
    return dict(pairs)


def tune_members(members: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of the members. A change replaces or drops "name", or sets "name__parameter"."""
    if unknown := [key for key in changes if key.partition("__")[0] not in members]:
        raise ValueError(f"member_parameters has {unknown}, but the members are {list(members)}.")
    tuned = {}
    for name, member in members.items():
        member, prefix = changes.get(name, member), f"{name}__"
        own = {k.removeprefix(prefix): v for k, v in changes.items() if k.startswith(prefix)}
        if not (isinstance(member, str) and member == "drop"):
            tuned[name] = clone(member).set_params(**own) if own else member
    return tuned


@dataclass(frozen=True)
class Training:
    """The checked rows of one fit, and how some of them are to be held out."""

    X: Any
    y: NDArray[Any]
    classes: NDArray[Any] | None
    codes: Codes | None
    weights: Floats | None
    groups: Data
    cv: Any
    seed: Any

    @cached_property
    def folds(self) -> list[Fold]:
        """Without a `cv`, as many as the rows allow, which may be none."""
        cv, counted = self.cv, np.ones(len(self.y)) if self.weights is None else self.weights > 0
        if cv is None:
            most = (
                sum(counted) // 2 if self.codes is None else np.bincount(self.codes, counted).max()
            )
            cv = int(min(N_FOLDS, most if self.groups is None else len(np.unique(self.groups))))
            if cv < 2:
                return []
        if self.groups is not None and isinstance(cv, int | np.integer):
            cv = GroupKFold(cv)
        return make_folds(cv, self.X, self.y, self.codes, self.weights, self.groups, self.seed)

    def fit(self, member: Any, rows: Indices | None = None) -> Any:
        """A fitted copy. One that validates itself keeps the groups apart too."""
        options = {}
        if self.groups is not None and _validates_itself(member):
            options["groups"] = self.groups if rows is None else self.groups[rows]
        return fit_copy(member, self.X, self.y, self.weights, rows, **options)

    def held_out(self, fitted: Any, respond: Callable[[Any, Any], Floats]) -> HeldOut | None:
        """A member's own out-of-bag or validation predictions, or else those of refitted copies."""
        own = getattr(state_of(fitted), "held_out", None) if isinstance(fitted, Estimator) else None
        knows_groups = self.groups is None or _validates_itself(fitted)
        has_all_classes = self.classes is None or len(fitted.classes_) == len(self.classes)
        if own is not None and self.cv is None and knows_groups and has_all_classes:
            return own  # type: ignore[no-any-return]
        if not self.folds:
            return None
        parts = []
        for train, test in self.folds:
            if (only := self._only_class(train)) is not None:
                parts.append(np.tile(only, (len(test), 1)))
            else:
                parts.append(respond(self.fit(fitted, train), take_rows(self.X, test)))
        return HeldOut(np.concatenate([test for _, test in self.folds]), np.concatenate(parts))

    def _only_class(self, rows: Indices) -> Floats | None:
        """With one class no member could be fitted, and none could say otherwise."""
        if self.codes is None or self.classes is None:
            return None
        weights = None if self.weights is None else self.weights[rows]
        is_present = np.bincount(self.codes[rows], weights, len(self.classes)) > 0
        return is_present.astype(np.float64) if is_present.sum() == 1 else None


def on_shared_rows(parts: list[HeldOut]) -> tuple[Indices, Floats]:
    """The rows that every member held out, and predictions[member, row, output] for them."""
    rows = np.unique(parts[0].rows)
    for part in parts[1:]:
        rows = np.intersect1d(rows, part.rows)
    places = [np.intersect1d(part.rows, rows, return_indices=True)[1] for part in parts]
    return rows, np.array([p.predictions[own] for p, own in zip(parts, places, strict=True)])


def _validates_itself(member: Any) -> bool:
    """Whether it holds rows out to choose a setting, and so has a use for groups."""
    if not (isinstance(member, Estimator) and has_fit_parameter(member, "groups")):
        return False
    parameters = vars(member)
    if "n_estimators" in parameters:
        return None in (parameters["n_estimators"], parameters["learning_rate"])
    return any(str(parameters.get(name)) == "auto" for name in ("lambda1", "lambda2"))
