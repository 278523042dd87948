from pyml._core.arrays import Codes, Singles
from pyml._distances import Points

class PairSearch:
    def __init__(
        self, members: Points, cores: Singles, radii: Singles, unit: float, is_manhattan: bool
    ) -> None: ...
    def search(
        self, queries: Points, parts: Codes, cores: Singles, limits: Singles, threads: int
    ) -> tuple[Codes, Singles]: ...
