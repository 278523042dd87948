from pyml._core.arrays import Floats
from pyml.tree._binning.cell_reader import Table
from pyml.tree._model.trees import Trees

class Explainer:
    def __init__(self, trees: Trees) -> None: ...
    def explain(self, table: Table, threads: int) -> Floats: ...
