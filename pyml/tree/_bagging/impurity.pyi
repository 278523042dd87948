class Impurity:
    def __init__(
        self, n_rows: int, n_classes: int, is_entropy: bool, least_weight: int
    ) -> None: ...
