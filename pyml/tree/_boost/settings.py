"""The checked parameters of one run of boosting."""

from dataclasses import dataclass

from pyml.tree._boost.growth.settings import TreeSettings


@dataclass(frozen=True, kw_only=True)
class BoostSettings(TreeSettings):
    """Those of each tree, and those of the rounds. Penalties are in the user's units."""

    n_rounds: int = 100
    learning_rate: float = 0.1
    patience: int | None = None  # rounds without a better validation score before it stops
    vector_leaves: bool = False  # one tree a round for all outputs; needs curvature, no directions
    seed: int = 0
    first_round: int = 0  # of a continued fit, so that it draws what one long fit would
