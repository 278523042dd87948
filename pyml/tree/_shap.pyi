from pyml._core.arrays import Floats
from pyml.tree._table import Table
from pyml.tree._trees import Trees

class Explainer:
    def __init__(self, trees: Trees) -> None: ...
    def explain(self, table: Table, threads: int) -> Floats: ...
