from pyml._core.arrays import Floats, Indices
from pyml._linalg.base import RowStep

class Probabilities(RowStep):
    def __init__(self, out: Floats) -> None: ...

class BestClass(RowStep):
    def __init__(self, out: Indices) -> None: ...
