"""Chooses the settings of a booster that the user left open."""

from typing import NamedTuple

from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.task import Task
from pyml.tree._model.derived import Derived


class Choice(NamedTuple):
    """`training_matrix` is the task's matrix, with the derived features as training sees them."""

    settings: BoostSettings
    derived: Derived | None = None
    training_matrix: FeatureMatrix | None = None


def choose(task: Task, threads: int) -> Choice:
    """Complete the settings."""
    return Choice(task.settings)
