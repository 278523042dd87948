from pyml.tree._model.byte_plan import BytePlan
from pyml.tree._model.trees import Trees

class Router:
    n_bytes: int
    def __init__(self, trees: Trees, plan: BytePlan, has_crowns: bool) -> None: ...
