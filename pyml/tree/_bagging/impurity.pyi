from pyml._core.arrays import Floats

class Impurity:
    def __init__(
        self,
        targets: Floats,
        target_scales: Floats,
        n_classes: int,
        is_entropy: bool,
        n_merged: Floats | None = None,
    ) -> None: ...
