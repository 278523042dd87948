"""Which rows each fold trains on and which it holds out."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from pyml._core.arrays import Data, Floats
from pyml._data import check_integer
from pyml._folds import Fold, make_folds
from pyml._loss import Loss
from pyml.linear._problem.curvature import Mask

N_FOLDS = 5

# How often each row counts, by [TRAINING or HELD_OUT, fold, row]. The last fold trains on all rows.
Counts: TypeAlias = NDArray[np.unsignedinteger[Any]]
TRAINING, HELD_OUT = 0, 1


def split_rows(
    cv: Any, groups: Data, y: NDArray[Any], weights: Floats, has_classes: bool
) -> list[Fold]:
    """A count deals shuffled rows out class by class, or keeps each of the `groups` together."""
    cv = N_FOLDS if cv is None else cv
    if groups is not None:
        if len(groups) != len(y):
            raise ValueError(f"groups has {len(groups)} values, but X has {len(y)} rows.")
        if np.isscalar(cv):
            cv = GroupKFold(check_integer("cv", cv, 2))
    elif np.isscalar(cv):
        check_integer("cv", cv, 2)
    target = y[:, 0] if y.shape[1:] == (1,) else y
    # Splitters read only the length of X.
    placeholder = np.empty((len(y), 1), np.uint8)
    return make_folds(cv, placeholder, target, y if has_classes else None, weights, groups, 0)


def count_rows(folds: list[Fold], y: NDArray[Any], weights: Floats, loss: Loss) -> Counts:
    """The folds that hold out any weight, and then the fold of all rows."""
    is_counted = weights > 0
    pairs = []
    for number, rows in enumerate(folds):
        training, held_out = (np.bincount(part, minlength=len(y)) * is_counted for part in rows)
        if not training.any():
            raise ValueError(f"Fold {number} of cv has no training rows of positive weight.")
        is_needed = _needed_rows(y, training > 0, loss) & is_counted
        training[is_needed], held_out[is_needed] = 1, 0
        if held_out.any():
            pair = np.stack([training, held_out])
            pairs.append(pair.astype(np.min_scalar_type(pair.max())))
    everything = np.stack([is_counted, np.zeros(len(y), bool)]).view(np.uint8)
    return np.stack([*pairs, everything], axis=1)


def _needed_rows(y: NDArray[Any], is_trained: Mask, loss: Loss) -> Mask:
    """Rows without which a score would have no finite best: an unseen class, or the only events."""
    if loss.n_classes:
        is_unseen: Mask = (np.bincount(y, is_trained, loss.n_classes) == 0)[y]
        return is_unseen
    if loss.is_quadratic or np.ptp(y[is_trained], axis=0).any():
        return np.zeros(len(y), bool)
    differs: Mask = np.any(y != y[is_trained.argmax()], axis=1)
    return differs
