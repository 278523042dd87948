from pyml._core.arrays import Codes, Floats, Indices

def draw_rows(
    labels: Codes,
    n_groups: int,
    weights: Floats | None,
    squares: Floats | None,
    per_row: float,
    per_weight: float,
    per_cost: float,
    seed: int,
    threads: int,
) -> tuple[Indices, Floats, Floats, Indices]: ...
