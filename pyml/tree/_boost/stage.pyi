from pyml._core.arrays import Floats
from pyml._source.lockstep import Pooled
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.growth.grown import GrownTrees
from pyml.tree._boost.objective import Labelled, Objective
from pyml.tree._boost.rounds import Shard
from pyml.tree._boost.settings import BoostSettings

class Stage:
    trees: list[GrownTrees]
    scores: Floats
    def __init__(
        self,
        table: BinnedTable,
        parts: list[Labelled],
        objective: Objective,
        settings: BoostSettings,
        shard: Shard,
        threads: int,
    ) -> None: ...
    def drop_leaf_vectors(self) -> None: ...
    def leaf_vectors(self) -> Floats | None: ...
    def begin(self) -> Pooled[None]: ...
    def add_rounds(self, count: int) -> Pooled[list[list[float]]]: ...
