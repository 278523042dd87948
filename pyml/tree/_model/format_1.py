"""Reads the trees of release 0.1, in which a categorical split had a bit for every level."""

from typing import Any

import numpy as np

from pyml._data import Columns
from pyml._state import within
from pyml.tree._model.level_sets import pack_level_sets
from pyml.tree._model.trees import COLUMN_SHIFT, MISSING_RIGHT, Trees, categorical_splits

SPLITS_AT_ONCE = 4096  # 16 MB of unpacked bits, at that release's limit of 4,000 levels


def ensemble_fields(old: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """The fields of `TreeEnsemble`, from an estimator's attributes. Only NumPy indexes by them."""
    stored = dict(old["_compiled_"]["trees"])
    nodes, old_bits = stored["nodes"].copy(), stored["level_sets"]
    splits, parts, size = categorical_splits(nodes), [np.empty(0, np.int32)], 0
    for column, n_levels in columns.n_levels.items():
        own = splits[nodes["rule"][splits] >> COLUMN_SHIFT == column]
        if not within(nodes["value"][own], len(old_bits)):
            raise ValueError("a split's set of levels lies outside the file")
        for at in np.split(own, range(SPLITS_AT_ONCE, len(own), SPLITS_AT_ONCE)):
            packed = old_bits[
                nodes["value"][at, None].astype(np.intp) + np.arange(-(-n_levels // 8))
            ]
            goes_right = np.unpackbits(packed, axis=1, count=n_levels, bitorder="little")
            is_named = goes_right != nodes["rule"][at, None] & MISSING_RIGHT
            offsets, words = pack_level_sets(is_named.sum(axis=1), np.nonzero(is_named)[1])
            nodes["value"][at], size = size + offsets, size + len(words)
            parts.append(words)
    stored.update(nodes=nodes, level_sets=np.concatenate(parts))
    return {
        "columns": columns,
        "trees": Trees(**stored),
        "classes": old.get("classes_", np.empty(0)),
        "feature_importances": old["feature_importances_"],
    }
