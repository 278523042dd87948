"""The one place that checks what users pass: features, targets, weights and parameters."""

from pyml._data.columns import Categories, Columns, check_features
from pyml._data.containers import RawTable, open_table
from pyml._data.labels import Labels, check_labels, encode_labels, weigh_classes
from pyml._data.levels import GAP, Levels
from pyml._data.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from pyml._data.survey import Survey, declared_positions
from pyml._data.vectors import check_one_target, check_targets, check_weights, relative_weights

__all__ = [
    "GAP",
    "Categories",
    "Columns",
    "Labels",
    "Levels",
    "RawTable",
    "Survey",
    "check_choice",
    "check_features",
    "check_flag",
    "check_integer",
    "check_labels",
    "check_number",
    "check_one_target",
    "check_random_state",
    "check_targets",
    "check_weights",
    "declared_positions",
    "encode_labels",
    "open_table",
    "relative_weights",
    "weigh_classes",
]
