from pyml._core.arrays import Codes, Floats, Indices

class Neighbourhoods:
    def __init__(
        self,
        rows: Codes,
        distances: Floats,
        counts: Indices,
        k: int,
        are_members: bool,
        threads: int,
    ) -> None: ...
    def radii(self) -> Floats: ...
    def reaches(self, radii: Floats) -> Floats: ...
    def factors(self, own_reaches: Floats, reaches: Floats) -> Floats: ...
