"""The parameters that the boosted classifier and regressor share, and their checks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._base import with_parameters
from pyml._data import Columns, check_integer, check_number, check_random_state
from pyml._loss import Loss, XGBoostLossFunction
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._model.trees import MAX_TREES

MAX_BINS, MAX_DEPTH = 255, 64
# One class's splits rest on few rows, and varying those rows makes the trees generalise better.
SOFTMAX_SUBSAMPLE = 0.7

_share = partial(check_number, low=0, high=1, above=True)

# The parameters that None leaves open: their field of `BoostSettings`, and their check.
OPEN_PARAMETERS: dict[str, tuple[str, Callable[[str, Any], Any]]] = {
    "n_estimators": ("n_rounds", partial(check_integer, high=MAX_TREES)),
    "learning_rate": ("learning_rate", partial(check_number, above=True)),
    "max_depth": ("max_depth", partial(check_integer, high=MAX_DEPTH)),
    "max_leaves": ("max_leaves", partial(check_integer, low=2)),
    "min_samples_leaf": ("min_samples_leaf", check_integer),
    "reg_lambda": ("reg_lambda", check_number),
    "subsample": ("subsample", _share),
    "colsample_bytree": ("colsample", _share),
    "early_stopping_rounds": ("patience", check_integer),
}
# Those whose values a fitted booster shows, besides the count of rounds.
CHOSEN = {
    name: field
    for name, (field, _) in OPEN_PARAMETERS.items()
    if field not in ("n_rounds", "patience")
}


@with_parameters
class BoostParameters:
    """`RereXGboost` documents them."""

    n_estimators: int | None = None
    _: KW_ONLY
    learning_rate: float | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_leaf: int | None = None
    min_child_weight: float = 1e-3
    reg_alpha: float = 0.0
    reg_lambda: float | None = None
    gamma: float = 0.0
    max_bins: int = MAX_BINS
    subsample: float | str | None = None
    colsample_bytree: float | None = None
    loss: str | XGBoostLossFunction = "auto"
    eval_metric: str | Callable[..., float] | None = None
    early_stopping_rounds: int | None = None
    validation_fraction: float | None = None
    cv: Any = None
    monotone_constraints: Any = None
    interaction_constraints: Any = None
    categorical_features: Any = None
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False


def check_settings(
    given: BoostParameters, columns: Columns, loss: Loss
) -> tuple[BoostSettings, frozenset[str]]:
    """The settings of a plain fit, and the fields of them that the user left open."""
    is_auto = isinstance(given.subsample, str) and given.subsample == "auto"
    fields = {
        field: check(name, value)
        for name, (field, check) in OPEN_PARAMETERS.items()
        if (value := getattr(given, name)) is not None and not (is_auto and name == "subsample")
    }
    if "max_leaves" in fields:
        fields.setdefault("max_depth", min(fields["max_leaves"] - 1, MAX_DEPTH))
    unset = {field for field, _ in OPEN_PARAMETERS.values()} - set(fields)
    if "subsample" in unset:
        fields.update(
            subsample=SOFTMAX_SUBSAMPLE if loss.is_coupled else 1.0, thin_large_tables=True
        )
        unset -= {"subsample"} if is_auto else set()
    directions = monotone_directions(given.monotone_constraints, columns)
    if directions.any() and loss.n_classes > 2:
        raise ValueError("monotone_constraints have no meaning for more than two classes.")
    settings = BoostSettings(
        min_child_weight=check_number("min_child_weight", given.min_child_weight),
        reg_alpha=check_number("reg_alpha", given.reg_alpha),
        gamma=check_number("gamma", given.gamma),
        directions=directions[columns.sources] if directions.any() else None,
        interactions=_interaction_groups(given.interaction_constraints, columns),
        seed=int(check_random_state(given.random_state).integers(2**63)),
        **fields,
    )
    return settings, frozenset(unset)


def monotone_directions(constraints: Any, columns: Columns) -> NDArray[np.int8]:
    """-1, 0 or 1 for each of the user's columns."""
    directions = np.zeros(columns.n_features, np.int8)
    if constraints is None:
        return directions
    if not isinstance(constraints, Mapping):
        if np.shape(constraints) != directions.shape:
            raise ValueError(
                f"monotone_constraints must be a dict, or have {len(directions)} entries."
            )
        constraints = dict(enumerate(constraints))
    for key, direction in constraints.items():
        column = _position("monotone_constraints", key, columns)
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotone_constraints takes -1, 0 or 1, not {key!r}: {direction!r}.")
        if direction and column in columns.categories and column not in columns.ordered:
            raise ValueError(
                f"monotone_constraints names {key!r}, whose levels have no order. Make it an "
                "ordered category."
            )
        directions[column] = direction
    return directions


def _interaction_groups(constraints: Any, columns: Columns) -> NDArray[np.bool_] | None:
    """Whether each group has each encoded column. The columns left out form one more group."""
    if constraints is None:
        return None
    if not (_is_collection(constraints) and all(map(_is_collection, constraints))):
        raise ValueError("interaction_constraints must be a list of lists of columns.")
    groups = np.zeros((len(constraints) + 1, columns.n_features), bool)
    for members, keys in zip(groups, constraints, strict=False):
        members[[_position("interaction_constraints", key, columns) for key in keys]] = True
    groups[-1] = ~groups.any(axis=0)
    return groups[groups.any(axis=1)][:, columns.sources]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and hasattr(value, "__len__") and not isinstance(value, str)


def _position(parameter: str, key: Any, columns: Columns) -> int:
    if columns.names and isinstance(key, str) and key in columns.names:
        return columns.names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < columns.n_features:
        return int(key)
    raise ValueError(f"{parameter} names {key!r}, which is not a column of X.")
